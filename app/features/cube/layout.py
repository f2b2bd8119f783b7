"""Lays histories out for the cube: each moment's steps, newest first, so that every period is a prefix of them."""

from typing import Any, NamedTuple

import numpy as np

from app.features.cube.axes import Axes
from app.features.cube.vocabulary import INDICATORS, PERIODS
from app.history.calendar import month_of, months_before
from app.history.moments import Moments
from app.history.records import NO_DAY
from app.history.words import NO_WORD, word_code
from app.kernels import Flags, Floats, Ints, Records, first_place, inline, kernel

LARGEST = 1e18  # values are clipped to this size, so that no sum or ratio reaches NEVER
BUILT_IN = len(INDICATORS)
WINDOWS = len(PERIODS)
AGE, MONTH, LENDER, MEMBER, MOMENT = range(5)
GROUP_BIT = 3  # MEMBER has a bit for each time condition, then one for each group
_GROUPED_BY = ("product", "lender", "term")


class Layout(NamedTuple):
    offsets: Ints  # moment i owns steps offsets[i] to offsets[i + 1]
    values: Floats  # indicators by steps; NaN where unknown
    gappy: Flags  # the indicators that are unknown for any step
    facts: Ints  # each step's AGE in days, calendar MONTH, LENDER (numbered within its moment), MEMBER and MOMENT
    ends: Ints  # periods by moments: the step before which each ends


class Rules(NamedTuple):
    """The axes, as a kernel reads them."""

    groups: Ints
    columns: Ints

    @classmethod
    def of(cls, axes: Axes) -> "Rules":
        groups = [(_GROUPED_BY.index(group.by), group.low, group.high, group.others) for group in axes.groups.values()]
        columns = [(column.position, word_code(column.word), column.to_principal) for column in axes.columns]
        return cls(np.array(groups, np.int64), np.array(columns, np.int64).reshape(-1, 3))

    def lay_out(self, moments: Moments) -> Layout:
        rows = moments.instalments, moments.instalment_offsets, moments.indicator_numbers, moments.indicator_words
        return Layout(*_lay_out(moments.asked, *rows, self.groups, self.columns))


def indicator_rows(axes: Axes) -> dict[str, int]:
    """Each indicator's row in `Layout.values`."""
    return {name: row for row, name in enumerate([*INDICATORS, *(column.name for column in axes.columns)])}


@kernel
def _lay_out(
    asked: Records, rows: Records, row_offsets: Ints, numbers: Floats, words: Ints, groups: Ints, columns: Ints
) -> tuple[Ints, Floats, Flags, Ints, Ints]:
    offsets = np.zeros(len(asked) + 1, np.int64)
    picks, keys = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    count = 0
    for moment in range(len(asked)):
        for row in range(row_offsets[moment + 1] - 1, row_offsets[moment] - 1, -1):
            if rows[row].step:
                picks[count], keys[count] = row, -rows[row].event_day
                count += 1
        offsets[moment + 1] = count
        _sort_by(keys, picks, offsets[moment], offsets[moment + 1])

    values, facts = np.empty((BUILT_IN + len(columns), count)), np.empty((5, count), np.int32)
    grouped_by = np.empty((len(_GROUPED_BY), count), np.int64)
    room = np.empty(2 * count, np.int64)
    for moment in range(len(asked)):
        first, last, today = offsets[moment], offsets[moment + 1], asked[moment].today
        lenders = room[: 2 * (last - first)]
        lenders[:] = -1
        for step in range(first, last):
            instalment, at = rows[np.uintp(picks[step])], np.uintp(step)
            _fill_built_in(values, at, instalment)
            lender = first_place(lenders, np.int64(instalment.lender), step - first)
            weekend = (instalment.event_day + 3) % 7 >= 5  # day 0 was a Thursday
            facts[AGE, at], facts[MONTH, at] = today - instalment.event_day, month_of(instalment.event_day)
            facts[LENDER, at], facts[MEMBER, at], facts[MOMENT, at] = lender, 0b011 + 2 * weekend, moment
            term = NO_DAY - 1 if instalment.start_day == NO_DAY else instalment.due_day - instalment.start_day
            grouped_by[0, at], grouped_by[1, at], grouped_by[2, at] = instalment.product, instalment.lender, term

    # Each of these loops is plain enough to run on several steps at once.
    for group in range(len(groups)):
        by, low, high, others = np.uintp(groups[group, 0]), groups[group, 1], groups[group, 2], groups[group, 3]
        for step in range(count):
            inside = (low <= grouped_by[by, step]) & (grouped_by[by, step] <= high)
            facts[MEMBER, step] |= (inside ^ others) << (GROUP_BIT + group)
    for column in range(len(columns)):
        position, flagged, to_principal = np.uintp(columns[column, 0]), columns[column, 1], columns[column, 2]
        for step in range(count):
            number, word = numbers[np.uintp(picks[step]), position], words[np.uintp(picks[step]), position]
            if flagged != NO_WORD:
                number = np.nan if word == NO_WORD and np.isnan(number) else 1.0 * (word == flagged)
            elif to_principal:
                number = _share(number, rows[np.uintp(picks[step])].principal)
            values[BUILT_IN + column, step] = clipped(number)
    gappy = np.zeros(len(values), np.bool_)
    for indicator in range(len(values)):
        gaps = False
        for step in range(count):
            gaps |= np.isnan(values[indicator, np.uintp(step)])
        gappy[indicator] = gaps
    return offsets, values, gappy, facts, _period_ends(asked, offsets, facts)


@kernel
def _sort_by(keys: Ints, picks: Ints, first: int, last: int) -> None:
    """A stable sort of one stretch. Most are short or already in order, and need no allocation."""
    moves = 0
    for step in range(first + 1, last):
        key, pick, place = keys[step], picks[step], step
        while place > first and keys[place - 1] > key:
            keys[place], picks[place] = keys[place - 1], picks[place - 1]
            place -= 1
        keys[place], picks[place] = key, pick
        moves += step - place
        if moves > 32 * (last - first):
            unsorted_keys, unsorted_picks = keys[first:last].copy(), picks[first:last].copy()
            for place, source in enumerate(np.argsort(unsorted_keys, kind="mergesort")):
                keys[first + place], picks[first + place] = unsorted_keys[source], unsorted_picks[source]
            return


@inline
def clipped(value: float) -> float:
    return LARGEST if value > LARGEST else -LARGEST if value < -LARGEST else value


@inline
def _share(part: float, whole: float) -> float:
    return part / whole if whole > 0 else np.nan


@inline
def _fill_built_in(values: Floats, step: np.uintp, instalment: Any) -> None:
    """In the order of INDICATORS."""
    share_paid = _share(instalment.paid_amount, instalment.due_amount)
    values[0, step] = 1
    values[1, step] = instalment.overdue == 1
    values[2, step] = instalment.days_overdue
    values[3, step] = instalment.days_overdue > 7
    values[4, step] = instalment.days_overdue > 30
    values[5, step] = instalment.days_early
    values[6, step] = instalment.due_amount
    values[7, step] = instalment.paid_amount
    values[8, step] = instalment.overdue_amount
    values[9, step] = 1.0 if share_paid > 1 else share_paid
    values[10, step] = instalment.principal
    values[11, step] = np.nan if instalment.start_day == NO_DAY else instalment.due_day - instalment.start_day
    values[12, step] = instalment.starts_loan
    values[13, step] = instalment.new_lender
    values[14, step] = instalment.days_overdue - instalment.days_early
    values[15, step] = _share(instalment.due_amount, instalment.principal)
    values[16, step] = _share(instalment.paid_amount, instalment.principal)


@kernel
def _period_ends(asked: Records, offsets: Ints, facts: Ints) -> Ints:
    """In the order of PERIODS."""
    ends, oldest = np.empty((WINDOWS, len(asked)), np.int32), np.empty(6, np.int64)
    for moment in range(len(asked)):
        first, last, today = offsets[moment], offsets[moment + 1], asked[moment].today
        if not moment or today != asked[moment - 1].today:
            for period, span in enumerate((7, 15, 1, 3, 6, 12)):
                oldest[period] = span if period < 2 else today - months_before(today, span)
        end = first
        for period in range(len(oldest)):
            while end < last and facts[AGE, end] <= oldest[period]:
                end += 1
            ends[period, moment] = end
        for period, records in enumerate((3, 5, 10, 30, last - first), len(oldest)):
            ends[period, moment] = min(first + records, last)
    return ends
