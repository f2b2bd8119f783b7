"""Itemsets, matching and PrefixSpan on plain lists of sets."""

import calendar
from datetime import date
from typing import NamedTuple

import numpy as np

from app.history.calendar import day_number
from app.history.moments import Moments
from app.history.records import INQUIRY, INSTALMENT, MOMENT
from app.history.words import word_code


class Inquiry(NamedTuple):
    day: date
    type: str
    institution: str | None = None
    applications: int = 1
    institutions: int = 1


def moments_of(histories, today):
    rows = [
        (day_number(each.day), word_code(each.type), word_code(each.institution), each.applications, each.institutions)
        for history in histories
        for each in sorted(history, key=lambda each: each.day)
    ]
    asked = np.zeros(len(histories), MOMENT)
    asked["today"], asked["borrower"] = day_number(today), np.arange(len(histories))
    return Moments(
        asked,
        np.zeros(0, INSTALMENT),
        np.zeros(len(histories) + 1, np.int64),
        np.zeros((0, 0)),
        np.zeros((0, 0), np.uint32),
        np.array(rows, INQUIRY),
        np.cumsum([0, *map(len, histories)]),
        [{} for _ in histories],
    )


def months_back(day, today):
    def day_of_month(when):
        return 31 if when.day == calendar.monthrange(when.year, when.month)[1] else when.day

    return 12 * (today.year - day.year) + today.month - day.month - (day_of_month(day) > day_of_month(today))


def went_to(source, history):
    return [each for each in history if each.applications and (source.kind == "any" or each.type in source.types)]


def monthly_counts(history, today, months, source):
    """Applications and distinct institutions in each month, oldest first."""
    counts = []
    for back in reversed(range(months)):
        rows = [each for each in went_to(source, history) if months_back(each.day, today) == back]
        named = {each.institution for each in rows if each.institution}
        unnamed = sum(each.institutions for each in rows if not each.institution)
        counts.append((sum(each.applications for each in rows), len(named) + unnamed))
    return counts


def sequence_of(history, today, months, sources, items):
    counts = [monthly_counts(history, today, months, source) for source in sources]
    return [
        {
            number
            for number, item in enumerate(items)
            if item.low <= counts[item.source][month][item.measure] <= (item.high or float("inf"))
        }
        for month in range(months)
    ]


def masks_of(sequences, items):
    masks = [
        [sum(1 << month for month, itemset in enumerate(sequence) if item in itemset) for item in range(items)]
        for sequence in sequences
    ]
    return np.array(masks, np.uint64)


def matches(pattern, sequence):
    months = iter(sequence)
    return all(any(set(itemset) <= month for month in months) for itemset in pattern)


def frequent_patterns(sequences, labels, supports, length, apart=lambda one, other: False):
    """Each frequent pattern, with the number of borrowers and of defaulters that match it."""
    items = sorted({item for sequence in sequences for month in sequence for item in month})
    found, level = {}, [()]
    for _ in range(length):
        grown = [(*pattern, (item,)) for pattern in level for item in items]
        grown += [
            (*pattern[:-1], (*pattern[-1], item))
            for pattern in level
            for item in items
            if pattern and item > pattern[-1][-1] and not any(apart(other, item) for other in pattern[-1])
        ]
        level = []
        for pattern in grown:
            outcomes = [label for sequence, label in zip(sequences, labels, strict=True) if matches(pattern, sequence)]
            if len(outcomes) >= supports[0] or sum(outcomes) >= supports[1]:
                found[pattern] = len(outcomes), sum(outcomes)
                level.append(pattern)
    return found


def chi_square(matched, matched_bad, labels):
    bad, total = sum(labels), len(labels)
    table = np.array([[matched_bad, matched - matched_bad], [bad - matched_bad, total - bad - matched + matched_bad]])
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / total
    return float(((table - expected) ** 2 / expected).sum()) if expected.all() else 0.0
