"""The kinds of portfolio that can be simulated."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Shape:
    loans: float  # that a borrower would take, on average, unless they default or the portfolio ends first
    inquiries: float  # of a calm borrower in a month
    lateness: float  # the log-odds that an average, calm borrower pays an instalment late
    default: float  # the log-odds that such a borrower stops paying for good, in a month
    outcome: Literal["overdue", "defaulted"] | None = None  # the `outcomes` column, with one row for each borrower


LENDER = Shape(loans=4.0, inquiries=0.4, lateness=-2.9, default=-6.4)
FIRST_PAPER = Shape(loans=3.22, inquiries=0.0, lateness=-2.68, default=-7.5, outcome="overdue")
SECOND_PAPER = Shape(loans=0.0, inquiries=2.0, lateness=-2.9, default=-5.12, outcome="defaulted")
