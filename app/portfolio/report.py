"""An import's summary as text."""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from app.history.calendar import iso_day
from app.portfolio.summary import Summary

_ENABLING = {"borrowers": "background", "repayments": "indicators"}


def describe(summary: Summary) -> str:
    parts = (_rows, _money, _months, _days, _unused, _remarks)
    text = "\n\n".join(lines for part in parts if (lines := "\n".join(part(summary))))
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)  # a file's text must not steer the terminal


def _table(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """The first column to the left, and figures to the right."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for label, *figures in cells:
        aligned = (figure.rjust(width) for figure, width in zip(figures, widths[1:], strict=True))
        yield "  " + "  ".join((label.ljust(widths[0]), *aligned))


def _amount(amount: Decimal) -> str:
    return f"{amount:,.4f}".removesuffix("0").removesuffix("0") if amount * 1000 % 1 == 0 else f"{amount:,.4f}"


def _rows(summary: Summary) -> Iterator[str]:
    if not summary.counts:
        yield "The folder holds settings, and no table."
        return
    header: list[object] = ["", "read", "new", "changed", "unchanged", "ignored", "erased"]
    rows: list[list[object]] = []
    for table, source in summary.sources.items():
        counts, ignored = summary.counts[table], summary.ignored[table]
        label = table if source.lower().startswith(table) else f"{table} ({source})"
        rows.append([label, sum(counts) + ignored, *counts[:3], ignored, counts.skipped])
    shown = [place for place in range(len(header)) if place < 5 or any(row[place] for row in rows)]
    yield "Rows"
    yield from _table([[row[place] for place in shown] for row in (header, *rows)])


def _money(summary: Summary) -> Iterator[str]:
    if summary.sums:
        yield "Totals in the files"
        yield from _table([(label, _amount(total)) for label, total in summary.sums.items()])
        yield ""
    if summary.borrowers:
        yield "Totals in the ledger, for the borrowers in these files"
        money = {"due": summary.due, "paid": summary.paid, "still owed": summary.owed}
        amounts = [(label, _amount(total)) for label, total in money.items()] if any(money.values()) else []
        yield from _table([("borrowers", summary.borrowers), ("instalments", summary.instalments), *amounts])


def _months(summary: Summary) -> Iterator[str]:
    if summary.known:
        months = [(month, known, summary.overdue[month]) for month, known in sorted(summary.known.items())]
        months.append(("all", summary.known.total(), summary.overdue.total()))
        yield f"Overdue rate by month due, of the outcomes known by {iso_day(summary.until)}"
        rates = [(month, known, overdue, f"{overdue / known:.1%}") for month, known, overdue in months]
        yield from _table([("", "instalments", "overdue", "rate"), *rates])


def _days(summary: Summary) -> Iterator[str]:
    if summary.differing:
        yield (
            f"Our days overdue differ from yours on {summary.differing:,} of {summary.compared:,} paid rows. We count "
            "local calendar days from the due date until it is settled, grace days included. Check timezone and "
            "tolerance."
        )
        rows = [(f"{summary.sources['repayments']}, row {row}", *days) for row, *days in summary.differences]
        yield from _table([("", "yours", "ours"), *rows])
    elif summary.compared:
        yield f"Our days overdue equal yours on all {summary.compared:,} paid rows that give them."


def _unused(summary: Summary) -> Iterator[str]:
    if summary.unused:
        yield "Columns that models will not use"
    for table, names in summary.unused.items():
        yield f"  {summary.sources[table]}: {', '.join(names)}"
        if table in _ENABLING:
            example = f"{_ENABLING[table]} = [..., {json.dumps(names[0], ensure_ascii=False)}]"
            yield f"    They are stored. To use one, add it in latecast.toml, as in {example}."
        else:
            yield "    They are not stored: only borrowers and repayments keep other columns."


def _remarks(summary: Summary) -> Iterator[str]:
    if remarks := summary.notes + summary.trouble:
        yield "To check"
        yield from (f"  - {remark}" for remark in remarks)
