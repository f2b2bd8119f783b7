"""The one set of checks: from a sheet, whether a file's or a request's, to a table's checked rows."""

import math
import re
from functools import cache
from typing import NamedTuple

import polars as pl

from app import limits
from app.errors import BadRows, Fault, TooLarge
from app.history.calendar import calendar_of
from app.history.policy import Policy
from app.history.rows import Kind, Table, pack_extras
from app.history.words import plain_word
from app.portfolio import texts
from app.portfolio.dates import DateOrders, read_days, read_times
from app.portfolio.extras import as_stored, read_extra
from app.portfolio.layout import (
    IGNORE,
    Layout,
    Matched,
    bad_names,
    is_mappable,
    lookalikes,
    mapping_advice,
    match,
    missing_columns,
    squashed,
)
from app.portfolio.numbers import DecimalMarks, read_counts, read_money
from app.portfolio.rules import LIVE, is_needed, rules_of
from app.portfolio.sheet import EXACT, FORMULA, SLICE_ROWS, Cells, Faults, Sheet, Unreadable, as_text

_TOTAL = r"(?i)^(?:(?:grand |sub ?)?totals?|sum|summe|gesamt|totale|totaal)\s*:?$"


class Checked(NamedTuple):
    rows: pl.DataFrame
    others: list[str]  # the names of the columns that are not ours
    ignored: int  # rows left out by the mapping's `values`
    notes: list[str]


def check_sheet(sheet: Sheet, table: Table, policy: Policy, layout: Layout | None = None) -> Checked:
    """Raises BadRows with every fault found. A request's rows come without a `layout`, as they have no header."""
    if len(sheet.headers) > limits.COLUMNS_A_TABLE:
        raise TooLarge(f"{table.name} has more than {limits.COLUMNS_A_TABLE:,} columns. Send fewer.", table.name)
    if layout and (faults := bad_names(table, sheet.headers)):
        raise BadRows(faults)
    matched, faults = match(table, layout or _NO_LAYOUT, sheet.headers)
    if layout:
        faults += _header_faults(sheet, table, matched, layout, policy)
    if faults:
        raise BadRows(faults)

    reader = _TableReader(sheet, table, matched, policy)
    ignored = 0
    if layout:
        sheet.notes += _nameless(sheet)
        reader.drop_decoration()
        ignored = reader.map_values(layout)
    rows = reader.read()
    reader.check_rules(rows)
    if reader.faults.found:
        raise BadRows(sorted(reader.faults.found, key=lambda fault: fault.examples[0][0]))
    return Checked(
        rows, [name for name in matched.others if name != EXACT], ignored, sheet.notes + reader.faults.doubts
    )


_NO_LAYOUT = Layout()


def _nameless(sheet: Sheet) -> list[str]:
    return [
        f"column {place} has values but no name, and was left out."
        for place, (header, column) in enumerate(zip(sheet.headers, sheet.columns, strict=True), 1)
        if not squashed(header) and as_text(column, numbers=False).is_not_null().any()
    ]


def _header_faults(sheet: Sheet, table: Table, matched: Matched, layout: Layout, policy: Policy) -> list[Fault]:
    spare = {name: sheet.headers[place] for name, place in matched.others.items()}
    missing = [name for name in table.required if name not in matched.ours and name not in layout.columns]
    if "void" in matched.ours:  # a file of withdrawals needs fewer columns; any other row in it is refused by itself
        naming = ("borrower_id",) if "inquiry_id" in matched.ours else table.naming
        missing = [name for name in missing if name in naming]
    meant = lookalikes(table, matched.ours, spare, policy)
    faults = [missing_columns(table, layout, missing, list(spare.values()))] if missing else []
    for other, name in meant.items():
        keep = "name it in background or indicators to keep it, or " if table.keeps_extras else ""
        drop = f"list it in ignore = [...] under [tables.{table.name}]" if is_mappable(table) else "remove it"
        cause = (
            f"this looks like {name}, which the file lacks. If it is something else, {keep}{drop}. If it is {name}, "
            f"rename it{mapping_advice(table, layout, {name: spare[other]})}"
        )
        faults.append(Fault(table.name, spare[other], cause, 0, []))
    return faults


class _TableReader:
    def __init__(self, sheet: Sheet, table: Table, matched: Matched, policy: Policy) -> None:
        self.table = table
        self.policy = policy
        self.points = sheet.points
        self.faults = Faults(table.name, sheet.rows)

        def cells(place: int, kind: Kind | None) -> Cells:
            text = as_text(sheet.columns[place], numbers=kind not in (Kind.ID, Kind.WORD))
            return Cells(sheet.headers[place], text, self.faults)

        self.ours = {name: cells(place, table.columns[name]) for name, place in matched.ours.items()}
        self.others = {
            name: cells(place, None) for name, place in matched.others.items() if table.keeps_extras or name == EXACT
        }

    def drop_decoration(self) -> None:
        """Leave out empty rows, a repeated header, as joined files have, and a last row of totals."""
        ids = self.ours["borrower_id"]
        if ids.text.null_count():
            columns = {str(place): cells.text for place, cells in enumerate((self.others | self.ours).values())}
            self._keep(pl.DataFrame(columns).select(pl.any_horizontal(pl.all().is_not_null())).to_series())
        if not len(ids.text):
            return
        repeated = (ids.text == ids.header.strip()).fill_null(False)
        if repeated.any():
            for cells in self.ours.values():
                repeated &= (cells.text == cells.header.strip()).fill_null(False)
            self._keep(~repeated)
        last = {name: cells.text.tail(1) for name, cells in (self.others | self.ours).items()}
        if any(cell.str.contains(_TOTAL).any() for cell in last.values()):
            row = self.faults.rows[-1]
            incomplete = any(name in last and last[name].is_null().all() for name in self.table.required)
            if incomplete or (not self.table.required[1:] and any(map(_ends_in_sum, self.others.values()))):
                self.faults.doubts.append(f"row {row} holds totals, and was left out.")
                self._keep(self.faults.rows != row)
            elif last["borrower_id"].str.contains(_TOTAL).any():
                self.faults.doubts.append(
                    f"row {row} was read as a borrower called {ids.text[-1]!r}. Is it a row of totals?"
                )

    def map_values(self, layout: Layout) -> int:
        """Put our values for the file's, and count the rows that are to be left out."""
        columns = self.others | self.ours
        mappings = {
            name: {plain_word(theirs): str(ours) for theirs, ours in values.items()}
            for name, values in layout.values.items()
            if name in columns
        }
        before = len(self.faults.rows)
        for name, values in mappings.items():
            self._keep(~_is_among(columns[name], {word for word, ours in values.items() if ours == IGNORE}))
        for name, values in mappings.items():
            columns[name].text = self._mapped(name, columns[name], values)
        return before - len(self.faults.rows)

    def _mapped(self, name: str, cells: Cells, values: dict[str, str]) -> pl.Series:
        is_word = self.table.columns.get(name) is Kind.WORD
        targets = {plain_word(value) for value in values.values()}

        def ours(cell: str) -> str | None:
            word = plain_word(cell)
            if word in values:
                return values[word].strip() or None
            if is_word and word not in targets and not (name == "kind" and texts.payment_kind(cell)):
                raise Unreadable(
                    f"[tables.{self.table.name}.values.{name}] in latecast.toml does not have this value. "
                    f'Add what it stands for, or "{IGNORE}" to leave its rows out.'
                )
            return cell

        mapped = cells.read(ours, pl.String)
        return mapped.set(cells.text.is_null(), values[""]) if values.get("") else mapped

    def _keep(self, wanted: pl.Series) -> None:
        if not wanted.all():
            self.faults.rows = self.faults.rows.filter(wanted)
            for cells in (*self.ours.values(), *self.others.values()):
                cells.text = cells.text.filter(wanted)

    def read(self) -> pl.DataFrame:
        exact = self._unguard()
        kinds = self.table.columns
        amounts = [cells.text for name, cells in self.ours.items() if kinds[name] in (Kind.MONEY, Kind.COUNT)]
        dates = [cells.text for name, cells in self.ours.items() if kinds[name] in (Kind.TIME, Kind.DAY)]
        marks = DecimalMarks(amounts, self.policy.decimal, self.points)
        orders = DateOrders(dates, self.policy.dates)
        values = {name: self._values(name, cells, marks, orders) for name, cells in self.ours.items()}

        extras = {}
        for name, cells in self.others.items():
            texts.check_text(cells)
            if exact is None:
                extras[name] = read_extra(cells, marks, orders)
            else:
                loose = Cells(cells.header, cells.text.set(exact, None), self.faults)
                extras[name] = as_stored(cells.text).zip_with(exact, read_extra(loose, marks, orders))
        if extras:
            columns = pl.DataFrame(extras)
            parts = columns.iter_slices(SLICE_ROWS) if len(columns) > SLICE_ROWS else [columns]
            values["extras"] = pl.concat(map(pack_extras, parts), rechunk=True)
        values["row"] = self.faults.rows
        size = len(self.faults.rows)
        return pl.DataFrame(
            [
                values[name].alias(name) if name in values else _null(name, dtype).new_from_index(0, size)
                for name, dtype in self.table.schema.items()
            ]
        )

    def _unguard(self) -> pl.Series | None:
        """Take an export's guards off again, in the rows that it marked and in no others."""
        if EXACT not in self.others:
            return None
        exact = texts.read_flags(self.others.pop(EXACT)).fill_null(False)
        for cells in (*self.ours.values(), *self.others.values()):
            cells.text = cells.text.str.slice(1).zip_with(exact & cells.text.str.contains(f"^'{FORMULA}"), cells.text)
        self.others = {re.sub(f"^'(?={FORMULA})", "", name): cells for name, cells in self.others.items()}
        return exact

    def _values(self, name: str, cells: Cells, marks: DecimalMarks, orders: DateOrders) -> pl.Series:
        calendar = calendar_of(self.policy.timezone)
        match self.table.columns[name]:
            case Kind.ID:
                return (
                    texts.read_instalments(cells, orders, calendar) if name == "instalment" else texts.read_ids(cells)
                )
            case Kind.WORD:
                return texts.read_kinds(cells) if name == "kind" else texts.read_words(cells)
            case Kind.TIME:
                return read_times(cells, orders, calendar)
            case Kind.DAY:
                return read_days(cells, orders, calendar)
            case Kind.MONEY:
                return read_money(cells, marks)
            case Kind.COUNT:
                return read_counts(cells, marks)
            case Kind.FLAG:
                return texts.read_flags(cells)

    def check_rules(self, rows: pl.DataFrame) -> None:
        for name in self.table.required:
            if rows[name].null_count():
                lacking = rows.select(is_needed(self.table.name, name) & pl.col(name).is_null()).to_series()
                self._refuse(name, lacking, "a value is required. Fill it in, or remove the row.")
        rules = [rule for rule in rules_of(self.table.name) if rule.column in self.ours]
        verdicts = rows.select(rule.broken.alias(str(place)) for place, rule in enumerate(rules)) if rules else ()
        for rule, broken in zip(rules, verdicts, strict=True):
            if broken.any():
                for refused in self.faults.refused.values():  # a cell that could not be read is null by now
                    broken &= ~refused
                self._refuse(rule.column, broken, rule.cause)
        if "reversed_date" in self.ours:
            # By local dates, since a reversal often has no time of day and so stands at its day's start.
            calendar = calendar_of(self.policy.timezone)
            paid, reversal = (rows[name].fill_null(0).to_numpy() for name in ("paid_date", "reversed_date"))
            dated = rows.select(LIVE & pl.col("reversed_date").is_not_null()).to_series()
            early = dated & pl.Series(calendar.day_of(reversal) < calendar.day_of(paid))
            self._refuse("reversed_date", early, "the payment is reversed before it was made. Mend one of the dates.")

    def _refuse(self, name: str, wrong: pl.Series, cause: str) -> None:
        if name in self.ours:
            self.ours[name].refuse(wrong, cause)
        else:
            self.faults.add(name, wrong, cause)


def _ends_in_sum(cells: Cells) -> bool:
    numbers = cells.text.cast(pl.Float64, strict=False)
    above = numbers[:-1].filter(numbers[:-1] != 0)
    return len(above) > 1 and math.isclose(above.sum(), numbers[-1] or math.nan)


def _is_among(cells: Cells, words: set[str]) -> pl.Series:
    return cells.read(lambda cell: plain_word(cell) in words, pl.Boolean).fill_null("" in words)


@cache
def _null(name: str, dtype: type[pl.DataType]) -> pl.Series:
    return pl.Series(name, [None], dtype)
