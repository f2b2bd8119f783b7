"""Each feature of the cube, worked out on its own from its definition."""

import calendar
import math
import statistics
from datetime import date, timedelta
from itertools import groupby, pairwise

from app.features.bins import NEVER
from app.history.records import NO_DAY
from app.history.words import NO_WORD, word_code

PERIODS = [
    ["last_7_days", "last_15_days", "last_month", "last_3_months", "last_6_months", "last_12_months", "all_history"],
    ["last_3_records", "last_5_records", "last_10_records", "last_30_records", "all_history"],
]


def as_date(day):
    return date(1970, 1, 1) + timedelta(int(day))


def share(part, whole):
    return part / whole if whole > 0 else math.nan


def steps_of(axes, moments, moment):
    """Oldest first, each with its indicators."""
    steps = []
    for at in range(moments.instalment_offsets[moment], moments.instalment_offsets[moment + 1]):
        row = dict(zip(moments.instalments.dtype.names, moments.instalments[at].item(), strict=True))
        row |= {
            "date": as_date(row["event_day"]),
            "repayments": 1,
            "over_7_days": row["days_overdue"] > 7,
            "over_30_days": row["days_overdue"] > 30,
            "share_paid": min(share(row["paid_amount"], row["due_amount"]), 1),
            "term": math.nan if row["start_day"] == NO_DAY else row["due_day"] - row["start_day"],
            "loans_started": row["starts_loan"],
            "new_lenders": row["new_lender"],
            "days_after_due": row["days_overdue"] - row["days_early"],
            "due_to_principal": share(row["due_amount"], row["principal"]),
            "paid_to_principal": share(row["paid_amount"], row["principal"]),
        }
        for column in axes.columns:
            number = float(moments.indicator_numbers[at, column.position])
            word = moments.indicator_words[at, column.position]
            if column.word is None:
                row[column.name] = share(number, row["principal"]) if column.to_principal else number
            else:
                row[column.name] = word == word_code(column.word) if word != NO_WORD or number == number else math.nan
        if row["step"]:
            steps.append(row)
    return sorted(steps, key=lambda step: step["date"])


def in_period(steps, period, today):
    if period == "all_history":
        return steps
    *_, count, unit = ("last_1_months" if period == "last_month" else period).split("_")
    if unit == "records":
        return steps[-int(count) :]
    if unit == "days":
        first = today - timedelta(int(count))
    else:
        year, month = divmod(today.year * 12 + today.month - 1 - int(count), 12)
        first = date(year, month + 1, min(today.day, calendar.monthrange(year, month + 1)[1]))
    return [step for step in steps if step["date"] >= first]


def records(axes, steps, today, feature):
    group = axes.groups[feature.group]
    days = {"any_day": range(7), "weekday": range(5), "weekend": (5, 6)}[feature.condition]
    return [
        (float(step[feature.indicator]), step)
        for step in in_period(steps, feature.period, today)
        if (group.low <= step[group.by] <= group.high) != group.others
        and step["date"].weekday() in days
        and not math.isnan(step[feature.indicator])
    ]


def value_of(axes, steps, today, feature):
    found = records(axes, steps, today, feature)
    if not found:
        return math.nan
    values = [value for value, _ in found]
    events = [step for value, step in found if value > 0]
    ages = [(today - step["date"]).days for step in events]
    gaps = [older - newer for older, newer in pairwise(ages)]

    def ratio_to(**changes):
        whole = sum(value for value, _ in reversed(records(axes, steps, today, feature._replace(**changes))))
        return sum(values) / whole if whole else NEVER

    longer = dict(pair for family in PERIODS for pair in pairwise(family))
    return {
        "sum": lambda: sum(values),
        "mean": lambda: statistics.fmean(values),
        "min": lambda: min(values),
        "max": lambda: max(values),
        "range": lambda: max(values) - min(values),
        "std": lambda: statistics.pstdev(values),
        "count": lambda: len(events),
        "share": lambda: len(events) / len(values),
        "first": lambda: values[0],
        "last": lambda: values[-1],
        "trend": lambda: statistics.linear_regression(range(len(values)), values).slope if len(values) > 1 else 0,
        "longest_run": lambda: max(sum(run) for _, run in groupby(value > 0 for value in values)),
        "days_since_first": lambda: max(ages, default=NEVER),
        "days_since_last": lambda: min(ages, default=NEVER),
        "gap_std": lambda: statistics.pstdev(gaps) if gaps else NEVER,
        "months": lambda: len({(step["date"].year, step["date"].month) for step in events}),
        "lenders": lambda: len({step["lender"] for step in events}),
        "share_of_products": lambda: ratio_to(group="all"),
        "share_of_days": lambda: ratio_to(condition="any_day"),
        "ratio_to_longer": lambda: ratio_to(period=longer.get(feature.period, "all_history")),
    }[feature.statistic]()


def derive(axes, features, moments):
    rows = []
    for moment in range(len(moments)):
        steps, today = steps_of(axes, moments, moment), as_date(moments.asked["today"][moment])
        rows.append([value_of(axes, steps, today, feature) for feature in features])
    return rows
