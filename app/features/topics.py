"""A model's inputs, and what each is about. Inputs on one topic are explained together."""

from enum import StrEnum
from typing import NamedTuple


class Topic(StrEnum):
    """The values are reason codes, and so never change."""

    LATENESS = "late_repayments"
    TIMING = "repayment_timing"  # how early the borrower pays
    AMOUNTS = "amounts"  # sizes due, paid and owed
    ACTIVITY = "credit_history"  # how long, how recent, how many loans and lenders
    SEQUENCE = "sequence"  # the network's steps. Never a reason: each of a step's fields counts towards its own topic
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
