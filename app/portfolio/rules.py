"""What must hold between the cells of one row."""

from functools import cache
from typing import NamedTuple

import polars as pl

from app.history.rows import IS_STATUS, TABLES, Kind


class Rule(NamedTuple):
    column: str  # the rule is skipped for a table without it
    broken: pl.Expr
    cause: str


LIVE = ~pl.col("void").fill_null(False)
_TO_REVERSE = "To take a payment back, give it a reversed_date in payments."


def is_needed(table: str, column: str) -> pl.Expr:
    """The rows that must have a value in a required column."""
    if column == "borrower_id":
        return pl.lit(True)
    if table == "inquiries":
        return LIVE | pl.col("inquiry_id").is_null()
    return pl.lit(True) if column in TABLES[table].naming else LIVE


@cache
def rules_of(table: str) -> list[Rule]:
    amounts = [name for name, kind in TABLES[table].columns.items() if kind is Kind.MONEY]
    checked = LIVE & ~IS_STATUS if table == "repayments" else LIVE
    fixes = {"amount": _TO_REVERSE, "paid_amount": _TO_REVERSE}
    negatives = [
        Rule(
            name,
            checked & (pl.col(name) < 0),
            f"the amount is negative, which only a status row's may be. {fixes.get(name, 'Give what is owed.')}",
        )
        for name in amounts
    ]
    return negatives + [rule._replace(broken=LIVE & rule.broken) for rule in _RULES.get(table, [])]


_RULES = {
    "repayments": [
        Rule(
            "paid_amount",
            (pl.col("paid_amount") > 0) & pl.col("paid_date").is_null() & pl.col("days_overdue").is_null(),
            "money was paid, but not when. Give a paid_date, or days_overdue if this is an account's status.",
        ),
        Rule(
            "days_overdue",
            IS_STATUS & (pl.col("days_overdue") < 0),
            "an account cannot be a negative number of days behind. Give 0 if it is up to date.",
        ),
    ],
    "inquiries": [
        Rule("count", pl.col("count") < 0, "a count cannot be negative. Leave out a row whose count is not known."),
        Rule("institutions", pl.col("institutions") < 0, "a count cannot be negative. Leave it empty if not known."),
        Rule(
            "institutions",
            pl.col("institutions") > pl.col("count"),
            "there are more institutions than applications. Mend one of the two.",
        ),
        Rule(
            "institutions",
            (pl.col("institutions") > 1) & pl.col("institution_id").is_not_null(),
            "a row that names its institution has only one. Leave institution_id empty on a total.",
        ),
    ],
}
