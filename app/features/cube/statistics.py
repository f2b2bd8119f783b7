"""The cube's kernel.

A slice is one indicator, group and time condition. Its records are picked from the steps of many moments at once, and
one pass gives the running totals at each record, from the newest back. Every period ends at some record, so a
statistic is worked out once for each record, and each period only looks its value up.

The passes have no branches, which histories would make unpredictable: a total restarts at a moment's first record by
being multiplied by 0.
"""

import numpy as np

from app.features.bins import NEVER
from app.features.cube.layout import AGE, LENDER, MEMBER, MOMENT, MONTH, WINDOWS, clipped
from app.kernels import Flags, Floats, Ints, inline, kernel

# In the order of STATISTICS.
SUM, MEAN, MIN, MAX, RANGE, STD, COUNT, SHARE, FIRST, LAST, TREND, LONGEST_RUN = range(12)
SINCE_FIRST, SINCE_LAST, GAP_STD, MONTHS, LENDERS, SHARE_OF_PRODUCTS, SHARE_OF_DAYS, RATIO_TO_LONGER = range(12, 20)
# A running total is kept in the row of a statistic that needs it.
RECORDS, SHIFTED, SQUARES, MOMENTUM, GAP_SQUARES = MEAN, RANGE, STD, TREND, GAP_STD
TOTALS = RATIO_TO_LONGER
OF_EVENTS = sum(1 << each for each in range(LONGEST_RUN, SHARE_OF_PRODUCTS))
OF_WHOLES = 1 << SHARE_OF_PRODUCTS | 1 << SHARE_OF_DAYS

GROUP, CONDITION, INDICATOR, STATISTICS, PERIODS, END = range(6)  # a slice: bit masks, but for a row and its specs' end
STATISTIC, PERIOD, LONGER, ROW = range(4)  # a spec; a slice's specs are ordered by statistic
TILE_MOMENTS, TILE_STEPS = 2_048, 32_768  # so that a tile's totals stay in the cache
_KEEP, _RESTART = np.array([0.0, 1.0]), np.array([NEVER, 0.0])  # by whether a record has the last one's moment


@kernel
def fill(
    out: Floats, offsets: Ints, values: Floats, gappy: Flags, facts: Ints, ends: Ints, slices: Ints, specs: Ints
) -> None:
    """Write each spec's row of `out`, which has a column for each moment."""
    count, longest = len(offsets) - 1, 0
    for each in range(count):
        longest = max(longest, offsets[each + 1] - offsets[each])
    room = min(offsets[count], TILE_STEPS + longest) + 2
    totals, results = np.empty((TOTALS, room)), np.empty(room, np.float32)
    sources, picked, met = np.empty(room, np.uint32), np.zeros(room, np.uint32), np.empty(room, np.int64)
    # For each period, the moments that have records in it, and the place of the last of those records.
    holders, places = np.empty((2, WINDOWS, min(count, TILE_MOMENTS)), np.uint32)
    held = np.empty(WINDOWS, np.int64)
    start = 0
    while start < count:
        stop, spec = start + 1, 0
        while stop < min(count, start + TILE_MOMENTS) and offsets[stop] - offsets[start] < TILE_STEPS:
            stop += 1
        first, steps = offsets[start], offsets[stop] - offsets[start]
        picked_for, records, listed = (-1, -1), 0, 0
        for part in range(len(slices)):
            indicator, group, condition = slices[part, INDICATOR], slices[part, GROUP], slices[part, CONDITION]
            wanted = group | condition, indicator if gappy[indicator] else -1
            if wanted != picked_for:  # indicators that are never unknown have the same records
                records = _pick(sources, picked, values, facts, indicator, group | condition, first, steps)
                picked_for, listed = wanted, 0
            _add_up(totals, records, sources, values, facts, indicator)
            if slices[part, STATISTICS] & OF_EVENTS:
                _add_up_events(totals, records, sources, facts, met)
            if slices[part, STATISTICS] & OF_WHOLES:
                _add_up_wholes(totals, values, facts, indicator, group, condition, first, steps)
            for period in range(WINDOWS):
                if (slices[part, PERIODS] & ~listed) >> period & 1:
                    found, listed = 0, listed | 1 << period
                    for lane in range(stop - start):
                        moment = np.uintp(start + lane)
                        place = picked[np.uintp(ends[period, moment] - first)]
                        holders[period, np.uintp(found)], places[period, np.uintp(found)] = moment, place
                        found += place > picked[np.uintp(offsets[moment] - first)]
                    held[period] = found

            worked_out = -1
            while spec < slices[part, END]:
                statistic, row = specs[spec, STATISTIC], np.uintp(specs[spec, ROW])
                window, longer = np.uintp(specs[spec, PERIOD]), np.uintp(specs[spec, LONGER])
                for lane in range(stop - start):
                    out[row, np.uintp(start) + np.uintp(lane)] = np.nan
                if statistic == RATIO_TO_LONGER:
                    for at in range(held[window]):
                        whole = totals[SUM, picked[np.uintp(ends[longer, holders[window, at]] - first)]]
                        out[row, holders[window, at]] = _ratio(totals[SUM, places[window, at]], whole)
                elif statistic >= SHARE_OF_PRODUCTS:
                    for at in range(held[window]):
                        whole = totals[np.uintp(statistic), np.uintp(ends[window, holders[window, at]] - first)]
                        out[row, holders[window, at]] = _ratio(totals[SUM, places[window, at]], whole)
                else:
                    if statistic != worked_out:
                        worked_out = statistic
                        _work_out(results, totals, records, statistic)
                    for at in range(held[window]):
                        out[row, holders[window, at]] = results[places[window, at]]
                spec += 1
        start = stop


@kernel
def _pick(
    sources: Ints, picked: Ints, values: Floats, facts: Ints, indicator: int, wanted: int, first: int, steps: int
) -> int:
    """List the steps that are the slice's records, from place 1, and count those picked before each step."""
    place = 0
    for step in range(steps):
        source = np.uintp(first + step)
        sources[np.uintp(place + 1)] = source
        place += ((facts[MEMBER, source] & wanted) == wanted) & (not np.isnan(values[np.uintp(indicator), source]))
        picked[step + 1] = place
    return place


@kernel
def _add_up(totals: Floats, records: int, sources: Ints, values: Floats, facts: Ints, indicator: int) -> None:
    total = low = high = latest = shifted = squares = momentum = 0.0
    moment, count, events = -1, 0, 0
    for at in range(1, records + 1):
        value, its_moment = values[np.uintp(indicator), sources[at]], facts[MOMENT, sources[at]]
        same, moment = int(its_moment == moment), its_moment
        count, events = (count & -same) + 1, (events & -same) + (value > 0)
        keep, restart = _KEEP[same], _RESTART[same]
        total = total * keep + value
        low, high = min(low + restart, value), max(high - restart, value)
        latest = latest * keep + value * (1 - keep)
        change = value - latest  # so that equal amounts have a spread of exactly 0, however large
        shifted, squares = shifted * keep + change, squares * keep + change * change
        momentum = momentum * keep + shifted
        totals[FIRST, at], totals[RECORDS, at] = value, count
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
        keep, event = -int(totals[RECORDS, at] > 1), -int(totals[FIRST, at] > 0)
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
    all_products, all_days, moment = 0.0, 0.0, -1
    for step in range(steps):
        source = np.uintp(first + step)
        value, member = values[np.uintp(indicator), source], facts[MEMBER, source]
        keep, moment = _KEEP[int(facts[MOMENT, source] == moment)], facts[MOMENT, source]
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
            rise = 2 * totals[MOMENTUM, at] - (count + 1) * totals[SHIFTED, at]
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
def _either(mask: int, if_set: int, otherwise: int) -> int:
    return if_set & mask | otherwise & ~mask


@inline
def _ratio(total: float, whole: float) -> float:
    return clipped(total / whole) if whole != 0 else NEVER


@inline
def _deviation(count: float, total: float, squares: float) -> float:
    return float(np.sqrt(max(count * squares - total * total, 0.0)) / count)
