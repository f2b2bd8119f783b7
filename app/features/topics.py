"""What an input is about. Inputs on one topic are explained together, and a topic's value is its reason code."""

from enum import StrEnum


class Topic(StrEnum):
    LATENESS = "late_repayments"
    TIMING = "repayment_timing"  # how early the borrower pays
    AMOUNTS = "amounts"  # sizes due, paid and owed
    ACTIVITY = "credit_history"  # how long, how recent, how many loans and lenders
    SEQUENCE = "recent_repayments"  # the network's steps, taken together
    TERMS = "repayment_terms"  # the repayment that is asked about
    INQUIRIES = "inquiries"
    INDICATORS = "account_details"  # the columns named in `indicators`
    BACKGROUND = "background"  # the columns named in `background`
