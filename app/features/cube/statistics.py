"""The cube's kernel.

A slice is one indicator, group and time condition. Its records are picked from the steps of many moments at once, and
one pass gives the running totals at each record, from the newest back. Every period ends at some record, so a
statistic is worked out once for each record, and each period only looks its value up.

The passes have no branches, which histories would make unpredictable: a total restarts at a moment's first record by
being multiplied by 0. Place 0 stands for "no records" throughout.
"""

import numpy as np

from app.features.bins import NEVER
from app.features.cube.layout import AGE, FOLLOWS, LENDER, MEMBER, MONTH, WINDOWS, clipped
from app.kernels import Floats, Ints, inline, kernel

# In the order of STATISTICS.
SUM, MEAN, MIN, MAX, RANGE, STD, COUNT, SHARE, FIRST, LAST, TREND, LONGEST_RUN = range(12)
SINCE_FIRST, SINCE_LAST, GAP_STD, MONTHS, LENDERS, SHARE_OF_PRODUCTS, SHARE_OF_DAYS, RATIO_TO_LONGER = range(12, 20)
# A running total is kept in the row of a statistic that needs it.
RECORDS, SHIFTED, SQUARES, MOMENTUM, GAP_SQUARES = MEAN, RANGE, STD, TREND, GAP_STD
TOTALS = RATIO_TO_LONGER
OF_EVENTS = sum(1 << each for each in range(LONGEST_RUN, SHARE_OF_PRODUCTS))
OF_WHOLES = 1 << SHARE_OF_PRODUCTS | 1 << SHARE_OF_DAYS

INDICATOR, GROUP, CONDITION, STATISTICS, PERIODS, END = range(6)  # a slice: a row, four bit masks, its specs' end
STATISTIC, PERIOD, LONGER, ROW = range(4)  # a spec; a slice's specs are ordered by statistic
TILE_MOMENTS, TILE_STEPS = 2_048, 32_768  # so that a tile's totals stay in the cache


@kernel
def fill(out: Floats, offsets: Ints, values: Floats, facts: Ints, ends: Ints, slices: Ints, specs: Ints) -> None:
    """Write each spec's row of `out`, which has a column for each moment."""
    count, longest = len(offsets) - 1, 0
    for moment in range(count):
        longest = max(longest, offsets[moment + 1] - offsets[moment])
    room = min(offsets[count], TILE_STEPS + longest) + 2
    totals, results = np.empty((TOTALS, room)), np.empty(room, np.float32)
    sources, last_records, met = np.empty(room, np.uint32), np.zeros(room, np.uint32), np.empty(room, np.int64)
    places = np.empty((WINDOWS, min(count, TILE_MOMENTS)), np.uint32)
    results[0] = totals[SUM, 0] = totals[SHARE_OF_PRODUCTS, 0] = totals[SHARE_OF_DAYS, 0] = np.nan
    start = 0
    while start < count:
        stop, spec = start + 1, 0
        while stop < min(count, start + TILE_MOMENTS) and offsets[stop] - offsets[start] < TILE_STEPS:
            stop += 1
        first, steps, width, column = offsets[start], offsets[stop] - offsets[start], stop - start, np.uintp(start)
        for part in range(len(slices)):
            indicator, group, condition = slices[part, INDICATOR], slices[part, GROUP], slices[part, CONDITION]
            records = _pick(totals, sources, last_records, values, facts, indicator, group | condition, first, steps)
            _add_up(totals, records)
            if slices[part, STATISTICS] & OF_EVENTS:
                _add_up_events(totals, records, sources, facts, met)
            if slices[part, STATISTICS] & OF_WHOLES:
                _add_up_wholes(totals, values, facts, indicator, group, condition, first, steps)
            for period in range(WINDOWS):
                if slices[part, PERIODS] >> period & 1:
                    for lane in range(width):
                        places[period, lane] = last_records[_within(ends[period, column + np.uintp(lane)], first)]

            worked_out = -1
            while spec < slices[part, END]:
                statistic, row = specs[spec, STATISTIC], np.uintp(specs[spec, ROW])
                window, longer = np.uintp(specs[spec, PERIOD]), np.uintp(specs[spec, LONGER])
                if statistic == RATIO_TO_LONGER:
                    for lane in range(width):
                        total, whole = totals[SUM, places[window, lane]], totals[SUM, places[longer, lane]]
                        out[row, column + np.uintp(lane)] = _ratio(total, whole)
                elif statistic >= SHARE_OF_PRODUCTS:
                    for lane in range(width):
                        whole = totals[np.uintp(statistic), _within(ends[window, column + np.uintp(lane)], first)]
                        out[row, column + np.uintp(lane)] = _ratio(totals[SUM, places[window, lane]], whole)
                else:
                    if statistic != worked_out:
                        worked_out = statistic
                        _work_out(results, totals, records, statistic)
                    for lane in range(width):
                        out[row, column + np.uintp(lane)] = results[places[window, lane]]
                spec += 1
        start = stop


@kernel
def _pick(
    totals: Floats,
    sources: Ints,
    last_records: Ints,
    values: Floats,
    facts: Ints,
    indicator: int,
    wanted: int,
    first: int,
    steps: int,
) -> int:
    """Copy the slice's records to places 1 and on, and note the place of the last one up to each step."""
    place = records = 0
    for step in range(steps):
        source, next_place = np.uintp(first + step), np.uintp(place + 1)
        value = values[np.uintp(indicator), source]
        picked = ((facts[MEMBER, source] & wanted) == wanted) & (value == value)
        place, records = place + picked, (records & -facts[FOLLOWS, source]) + picked
        totals[FIRST, next_place], totals[RECORDS, next_place], sources[next_place] = value, records, source
        last_records[step + 1] = place * (records > 0)
    return place


@kernel
def _add_up(totals: Floats, records: int) -> None:
    total = low = high = latest = shifted = squares = momentum = events = 0.0
    for at in range(1, records + 1):
        value, newer = totals[FIRST, at], totals[RECORDS, at] - 1
        keep = min(newer, 1.0)
        total, events = total * keep + value, events * keep + (value > 0)
        low, high = min(low + (1 - keep) * NEVER, value), max(high - (1 - keep) * NEVER, value)
        latest = latest * keep + value * (1 - keep)
        change = value - latest  # so that equal amounts have a spread of exactly 0, however large
        shifted, squares = shifted * keep + change, squares * keep + change * change
        momentum = momentum * keep + change * newer
        totals[SUM, at], totals[COUNT, at], totals[MIN, at], totals[MAX, at] = total, events, low, high
        totals[LAST, at], totals[SHIFTED, at] = latest, shifted
        totals[SQUARES, at], totals[MOMENTUM, at] = squares, momentum


@kernel
def _add_up_events(totals: Floats, records: int, sources: Ints, facts: Ints, met: Ints) -> None:
    """An event is a record above zero. Masks of all ones or all zeros stand for conditions here."""
    for at in range(1, records + 1):
        met[np.uintp(facts[LENDER, sources[at]])] = 0  # the last moment in which each lender had an event
    moment = any_event = run = longest_run = newest = oldest = gap_squares = month = months = lenders = 0
    for at in range(1, records + 1):
        keep, event = -np.int64(totals[RECORDS, at] > 1), -np.int64(totals[FIRST, at] > 0)
        age, its_month = facts[AGE, sources[at]], facts[MONTH, sources[at]]
        lender = np.uintp(facts[LENDER, sources[at]])
        moment, any_event = moment + 1 + keep, any_event & keep
        run = ((run & keep) + 1) & event
        longest_run = max(longest_run & keep, run)
        gap_squares = (gap_squares & keep) + ((age - oldest) ** 2 & event & any_event)
        months = (months & keep) + (event & (its_month != (month & any_event)))
        lenders = (lenders & keep) + (event & (met[lender] != moment))
        met[lender] = max(met[lender], moment & event)
        newest = _either(any_event, newest, age)
        oldest, month, any_event = _either(event, age, oldest), _either(event, its_month, month), any_event | event
        totals[LONGEST_RUN, at], totals[SINCE_FIRST, at], totals[SINCE_LAST, at] = longest_run, oldest, newest
        totals[GAP_SQUARES, at], totals[MONTHS, at], totals[LENDERS, at] = gap_squares, months, lenders


@kernel
def _add_up_wholes(
    totals: Floats, values: Floats, facts: Ints, indicator: int, group: int, condition: int, first: int, steps: int
) -> None:
    """The totals of all products and of all days. These are kept for each step, not for each record."""
    all_products = all_days = 0.0
    for step in range(steps):
        source = np.uintp(first + step)
        value, member, keep = values[np.uintp(indicator), source], facts[MEMBER, source], facts[FOLLOWS, source]
        value = value if value == value else 0.0
        all_products = all_products * keep + value * ((member & condition) != 0)
        all_days = all_days * keep + value * ((member & group) != 0)
        totals[SHARE_OF_PRODUCTS, step + 1], totals[SHARE_OF_DAYS, step + 1] = all_products, all_days


@kernel
def _work_out(results: Floats, totals: Floats, records: int, statistic: int) -> None:
    row = np.uintp(SUM if statistic == MEAN else COUNT if statistic == SHARE else statistic)
    if statistic in (MEAN, SHARE):
        for at in range(1, records + 1):
            results[at] = totals[row, at] / totals[RECORDS, at]
    elif statistic == RANGE:
        for at in range(1, records + 1):
            results[at] = totals[MAX, at] - totals[MIN, at]
    elif statistic == STD:
        for at in range(1, records + 1):
            results[at] = _deviation(totals[RECORDS, at], totals[SHIFTED, at], totals[SQUARES, at])
    elif statistic == TREND:
        for at in range(1, records + 1):
            count = totals[RECORDS, at]
            rise = (count - 1) * totals[SHIFTED, at] - 2 * totals[MOMENTUM, at]
            results[at] = 6 * rise / max(count * (count * count - 1), 1.0)
    elif statistic == GAP_STD:
        for at in range(1, records + 1):
            gaps, days = totals[COUNT, at] - 1, totals[SINCE_FIRST, at] - totals[SINCE_LAST, at]
            spread = _deviation(gaps, days, totals[GAP_SQUARES, at])
            results[at] = spread if gaps > 0 else NEVER
    elif statistic in (SINCE_FIRST, SINCE_LAST):
        for at in range(1, records + 1):
            days = totals[row, at]
            results[at] = days if totals[COUNT, at] > 0 else NEVER
    else:
        for at in range(1, records + 1):
            results[at] = totals[row, at]


@inline
def _within(end: int, first: int) -> np.uintp:
    return np.uintp(max(end - first, 0))


@inline
def _either(mask: int, if_set: int, otherwise: int) -> int:
    return if_set & mask | otherwise & ~mask


@inline
def _ratio(total: float, whole: float) -> float:
    return clipped(total / whole) if (whole != 0) | (total != total) else NEVER


@inline
def _deviation(count: float, total: float, squares: float) -> float:
    return float(np.sqrt(max(count * squares - total * total, 0.0)) / count)
