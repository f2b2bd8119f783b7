"""One borrower's inquiries by month and type of institution, with the cells that make each pattern match."""

from typing import NamedTuple

import numpy as np

from app.features.inquiry_months import months_back
from app.features.patterns import latest_match
from app.history.calendar import FIRST_DAY
from app.history.moments import Moments
from app.history.words import word_code
from app.models.default_inputs import PatternSet


class Match(NamedTuple):
    name: str
    text: str
    cells: list[tuple[int, int]]  # an index into the grid's months, and a type's word code


class InquiryGrid(NamedTuple):
    months: list[tuple[int, int]]  # each one's first and last day, oldest first
    applications: dict[int, list[int]]  # by a type's word code, the count in each month
    matches: list[Match]


def inquiry_grid(patterns: PatternSet, moments: Moments, moment: int) -> InquiryGrid:
    spec, today = patterns.spec, int(moments.asked["today"][moment])
    days = np.arange(max(today - 31 * spec.months, FIRST_DAY), today + 1)
    ages = months_back(days, today)
    spans = [days[ages == age] for age in reversed(range(spec.months))]
    months = [(int(span[0]), int(span[-1])) if len(span) else (FIRST_DAY, FIRST_DAY) for span in spans]

    applications: dict[int, list[int]] = {}
    inquiries = moments.inquiries_of(moment)
    indexes = spec.months - 1 - months_back(inquiries["day"], today)
    for index, (code, count) in zip(indexes.tolist(), inquiries[["institution_type", "count"]].tolist(), strict=True):
        if index >= 0 and count:
            applications.setdefault(code, [0] * spec.months)[index] += count

    codes = [list(applications) if each.kind == "any" else list(map(word_code, each.types)) for each in spec.sources]
    masks = patterns.itemsets.masks(moments.take(np.array([moment])))[0].tolist()
    matches = []
    for pattern, column in zip(spec.patterns, patterns.columns, strict=True):
        if found := latest_match(pattern, masks):
            cells = {
                (index, code)
                for index, itemset in zip(found, pattern, strict=True)
                for item in itemset
                for code in codes[spec.items[item].source]
                if code in applications and applications[code][index]
            }
            matches.append(Match(column.name, column.text, sorted(cells)))
    return InquiryGrid(months, applications, matches)
