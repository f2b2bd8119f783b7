"""A model's inputs, and what each is about. Inputs on one topic are explained together."""

from enum import StrEnum
from typing import NamedTuple


class Topic(StrEnum):
    """Each value is a reason code, and so never changes."""

    LATENESS = "late_repayments"
    TIMING = "repayment_timing"  # how early the borrower pays
    AMOUNTS = "amounts"  # sizes due, paid and owed
    ACTIVITY = "credit_history"  # how long, how recent, how many loans and lenders
    SEQUENCE = "recent_repayments"  # the network's steps, taken together
    TERMS = "repayment_terms"  # the repayment that is asked about
    INQUIRIES = "inquiries"
    INDICATORS = "account_details"  # the columns named in `indicators`
    BACKGROUND = "background"  # the columns named in `background`


class Input(NamedTuple):
    """One column of a model's inputs."""

    name: str  # stable across releases
    text: str  # a plain sentence on what it measures
    topic: Topic
    column: str | None = None  # for BACKGROUND and INDICATORS: the lender's own column, which a reason names
