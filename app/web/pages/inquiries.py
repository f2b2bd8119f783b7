"""The grid of a borrower's inquiries, with a letter in the cells that make each matched pattern hold."""

from itertools import groupby
from typing import NamedTuple

from app.history.calendar import iso_day
from app.models.default import DefaultModel
from app.scoring.explanation import Explained
from app.web.pages.charts import count_shade

LETTERS = "ABCDE"


class Cell(NamedTuple):
    applications: int
    shade: int
    letters: list[str]


class Row(NamedTuple):
    """One month, or a run of months without an application."""

    last_day: str
    months: int
    cells: list[Cell]


class Marked(NamedTuple):
    letter: str
    text: str
    log_odds: float


class InquiryTable(NamedTuple):
    months: int
    types: list[str]
    rows: list[Row]  # newest first
    marked: list[Marked]  # the matched patterns that moved the score most
    matched: int
    older: int  # applications from before the grid's months


def inquiry_table(explained: Explained) -> InquiryTable | None:
    """None without a default model, which is the one that reads inquiries."""
    model, record = explained.bundle.models.get("default"), explained.record
    if not isinstance(model, DefaultModel):
        return None
    grid = model.inquiry_grid(record.moments, record.moment)
    effects = {one.name: one.log_odds for group in explained.accounts["default"].groups for one in group.contributions}
    marked = dict(zip(LETTERS, sorted(grid.matches, key=lambda match: -abs(effects[match.name])), strict=False))
    codes = sorted(grid.applications, key=lambda code: (-sum(grid.applications[code]), record.words[code]))

    def cell(month: int, code: int) -> Cell:
        count = grid.applications[code][month]
        return Cell(count, count_shade(count), [letter for letter in marked if (month, code) in marked[letter].cells])

    rows = []
    newest_first = reversed(range(len(grid.months)))
    for applied, run in groupby(newest_first, lambda month: any(grid.applications[code][month] for code in codes)):
        months = list(run)
        if applied:
            rows += [Row(iso_day(grid.months[month][1]), 1, [cell(month, code) for code in codes]) for month in months]
        else:
            rows.append(Row(iso_day(grid.months[months[0]][1]), len(months), []))
    total = int(record.moments.inquiries_of(record.moment)["count"].sum())
    return InquiryTable(
        len(grid.months),
        [record.words[code] for code in codes],
        rows,
        [Marked(letter, match.text, effects[match.name]) for letter, match in marked.items()],
        len(grid.matches),
        total - sum(map(sum, grid.applications.values())),
    )
