"""The members of the cube's axes that are the same for every portfolio, and their plain words.

Bundles store these names, so none is ever renamed. The kernel goes by their order.
"""

from typing import NamedTuple

from app.features.bins import Direction
from app.features.topics import Topic

UP, DOWN, NONE = Direction.UP, Direction.DOWN, Direction.NONE


class Indicator(NamedTuple):
    """A number that each repayment has."""

    quantity: str  # completes "the largest ..."
    events: str  # the repayments for which it is above zero
    topic: Topic
    direction: Direction
    is_flag: bool = False
    column: str | None = None


def flag(events: str, topic: Topic, direction: Direction = NONE, column: str | None = None) -> Indicator:
    return Indicator(f"flag for {events}", events, topic, direction, True, column)


PAPER_INDICATORS = {
    "repayments": flag("repayments", Topic.ACTIVITY),
    "overdue": flag("overdue repayments", Topic.LATENESS, UP),
    "days_overdue": Indicator("number of days overdue", "repayments past their due date", Topic.LATENESS, UP),
    "over_7_days": flag("repayments over 7 days late", Topic.LATENESS, UP),
    "over_30_days": flag("repayments over 30 days late", Topic.LATENESS, UP),
    "days_early": Indicator("number of days paid early", "early repayments", Topic.TIMING, DOWN),
    "due_amount": Indicator("amount due", "repayments with an amount due", Topic.AMOUNTS, NONE),
    "paid_amount": Indicator("amount paid", "repayments with something paid", Topic.AMOUNTS, DOWN),
    "overdue_amount": Indicator("amount overdue", "repayments with an amount overdue", Topic.LATENESS, UP),
    "share_paid": Indicator("share paid of the amount due", "amounts due paid at least in part", Topic.AMOUNTS, DOWN),
    "principal": Indicator("principal", "repayments of loans with a principal", Topic.AMOUNTS, NONE),
    "term": Indicator("term in days", "repayments due after their loan's first day", Topic.ACTIVITY, NONE),
    "loans_started": flag("first repayments of a loan", Topic.ACTIVITY),
    "new_lenders": flag("first repayments to a lender", Topic.ACTIVITY),
}
INDICATORS = PAPER_INDICATORS | {
    "days_after_due": Indicator(
        "number of days from due date to payment", "repayments after their due date", Topic.TIMING, UP
    ),
    "due_to_principal": Indicator(
        "amount due as a share of principal", "repayments with an amount due and a principal", Topic.AMOUNTS, NONE
    ),
    "paid_to_principal": Indicator(
        "amount paid as a share of principal", "repayments with something paid and a principal", Topic.AMOUNTS, DOWN
    ),
}


class Statistic(NamedTuple):
    text: str  # a template, with the indicator's `quantity` or `events`
    follows: int  # 1 if it can only rise when one value rises, -1 if it can only fall, 0 if either
    flag_text: str | None = None  # plainer words, for an indicator that is 0 or 1


STATISTICS = {
    "sum": Statistic("Total {quantity}", 1, "Number of {events}"),
    "mean": Statistic("Average {quantity}", 1, "Share of {events}"),
    "min": Statistic("Smallest {quantity}", 1, "Whether all were {events}"),
    "max": Statistic("Largest {quantity}", 1, "Whether there were any {events}"),
    "range": Statistic("Range of the {quantity}", 0, "Whether some but not all were {events}"),
    "std": Statistic("Standard deviation of the {quantity}", 0),
    "count": Statistic("Number of {events}", 1),
    "share": Statistic("Share of {events}", 1),
    "first": Statistic("Earliest value of the {quantity}", 1, "Whether the earliest was one of the {events}"),
    "last": Statistic("Latest {quantity}", 1, "Whether the latest was one of the {events}"),
    "trend": Statistic("Change per repayment in the {quantity}", 0, "Trend in {events}"),
    "longest_run": Statistic("Longest unbroken run of {events}", 1),
    "days_since_first": Statistic("Days since the first of the {events}", 0),
    "days_since_last": Statistic("Days since the latest of the {events}", -1),
    "gap_std": Statistic("Standard deviation of the days between {events}", 0),
    "months": Statistic("Number of calendar months with {events}", 1),
    "lenders": Statistic("Number of lenders with {events}", 1),
    "share_of_products": Statistic("Total {quantity}", 0, "Number of {events}"),
    "share_of_days": Statistic("Total {quantity}", 0, "Number of {events}"),
    "ratio_to_longer": Statistic("Total {quantity}", 0, "Number of {events}"),
}
MAY_BE_NEVER = frozenset(
    {"days_since_first", "days_since_last", "gap_std", "share_of_products", "share_of_days", "ratio_to_longer"}
)

CONDITIONS = {"any_day": "", "weekday": "on weekdays", "weekend": "at weekends"}


class Period(NamedTuple):
    text: str
    longer: str


PAPER_PERIODS = {
    "last_7_days": Period("in the last 7 days", "last_15_days"),
    "last_15_days": Period("in the last 15 days", "last_month"),
    "last_month": Period("in the last month", "last_3_months"),
    "last_3_months": Period("in the last 3 months", "last_6_months"),
    "last_6_months": Period("in the last 6 months", "last_12_months"),
    "last_12_months": Period("in the last 12 months", "all_history"),
    "last_3_records": Period("among the last 3 repayments", "last_5_records"),
    "last_5_records": Period("among the last 5 repayments", "last_10_records"),
    "last_10_records": Period("among the last 10 repayments", "last_30_records"),
    "last_30_records": Period("among the last 30 repayments", "all_history"),
}
PERIODS = PAPER_PERIODS | {"all_history": Period("in the whole history", "all_history")}
