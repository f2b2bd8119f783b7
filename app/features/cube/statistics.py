"""The cube's kernel.

A slice is one indicator, group and time condition. One pass over a moment's steps, from the newest back, leaves the
slice's running totals at the end of each period. Each statistic is then worked out from those for a tile of moments
at once, which the compiler turns into vector instructions, and is written in the order that binning reads.
"""

import numpy as np

from app.features.bins import NEVER
from app.features.cube.layout import AGE, LENDER, MEMBER, MONTH, WINDOWS, clipped
from app.kernels import Floats, Ints, inline, kernel

# In the order of STATISTICS.
SUM, MEAN, MIN, MAX, RANGE, STD, COUNT, SHARE, FIRST, LAST, TREND, LONGEST_RUN = range(12)
SINCE_FIRST, SINCE_LAST, GAP_STD, MONTHS, LENDERS, SHARE_OF_PRODUCTS, SHARE_OF_DAYS, RATIO_TO_LONGER = range(12, 20)
# A running total is kept in the place of the statistic that needs it.
RECORDS, SHIFTED, SQUARES, MOMENTUM, GAP_SQUARES = MEAN, RANGE, STD, TREND, GAP_STD
TOTALS = RATIO_TO_LONGER

INDICATOR, GROUP, CONDITION, PERIODS, END = range(5)  # a slice: two MEMBER bits, a mask, and where its specs end
STATISTIC, PERIOD, LONGER, ROW = range(4)  # a spec
TILE = 136  # not a power of two, whose rows would share cache sets


@kernel
def fill(
    out: Floats, offsets: Ints, values: Floats, facts: Ints, lengths: Ints, ranked: Ints, slices: Ints, specs: Ints
) -> None:
    """Write each spec's row of `out`, which has a column for each moment."""
    count = len(lengths)
    totals = np.empty((WINDOWS, TOTALS, min(count, TILE)))
    longest = 0
    for length in lengths[:, WINDOWS - 1]:
        longest = max(longest, length)
    met, visit = np.zeros(longest, np.int64), 0  # the visit on which each lender was last met
    for start in range(0, count, TILE):
        width, spec = min(TILE, count - start), 0
        for part in range(len(slices)):
            indicator, group, condition = slices[part, INDICATOR], slices[part, GROUP], slices[part, CONDITION]
            wanted = slices[part, PERIODS]
            for lane in range(width):
                moment, visit = np.uintp(start + lane), visit + 1
                first = step = offsets[moment]
                records = events = run = longest_run = months = lenders = month = newest = oldest = 0
                total = shifted = squares = momentum = gap_squares = all_products = all_days = 0.0
                low, high, latest, earliest = np.inf, -np.inf, 0.0, 0.0
                left = wanted
                for rank in range(WINDOWS):
                    period = np.uintp(ranked[moment, rank])
                    if not left & (1 << ranked[moment, rank]):
                        continue
                    left ^= 1 << ranked[moment, rank]
                    end = first + lengths[moment, period]
                    while step < end:
                        at, step = np.uintp(step), step + 1
                        value, member = values[np.uintp(indicator), at], facts[at, MEMBER]
                        if np.isnan(value):
                            continue
                        all_products += value if member & condition else 0.0
                        all_days += value if member & group else 0.0
                        if member & (group | condition) != group | condition:
                            continue
                        latest = value if records == 0 else latest
                        earliest, total, low, high = value, total + value, min(low, value), max(high, value)
                        # Measured from the latest value, equal amounts have a spread of exactly 0 however large.
                        change = value - latest
                        shifted, squares = shifted + change, squares + change * change
                        momentum += change * records
                        records += 1
                        if value <= 0:
                            run = 0
                            continue
                        age, lender = facts[at, AGE], np.uintp(facts[at, LENDER])
                        newest = age if events == 0 else newest
                        gap_squares += 0.0 if events == 0 else float(age - oldest) ** 2
                        months += (events == 0) | (facts[at, MONTH] != month)
                        lenders += met[lender] != visit
                        met[lender], month, oldest = visit, facts[at, MONTH], age
                        events, run = events + 1, run + 1
                        longest_run = max(longest_run, run)
                    totals[period, SUM, lane] = total
                    totals[period, RECORDS, lane] = records
                    totals[period, MIN, lane] = low
                    totals[period, MAX, lane] = high
                    totals[period, SHIFTED, lane] = shifted
                    totals[period, SQUARES, lane] = squares
                    totals[period, COUNT, lane] = events
                    totals[period, FIRST, lane] = earliest
                    totals[period, LAST, lane] = latest
                    totals[period, MOMENTUM, lane] = momentum
                    totals[period, LONGEST_RUN, lane] = longest_run
                    totals[period, SINCE_FIRST, lane] = oldest if events else NEVER
                    totals[period, SINCE_LAST, lane] = newest if events else NEVER
                    totals[period, GAP_SQUARES, lane] = gap_squares
                    totals[period, MONTHS, lane] = months
                    totals[period, LENDERS, lane] = lenders
                    totals[period, SHARE_OF_PRODUCTS, lane] = all_products
                    totals[period, SHARE_OF_DAYS, lane] = all_days
                    if not left:
                        break
            while spec < slices[part, END]:
                _finish(out, np.uintp(start), width, totals, specs, spec)
                spec += 1


@inline
def _finish(out: Floats, start: np.uintp, width: int, totals: Floats, specs: Ints, spec: int) -> None:
    statistic, period = np.uintp(specs[spec, STATISTIC]), np.uintp(specs[spec, PERIOD])
    longer, row = np.uintp(specs[spec, LONGER]), np.uintp(specs[spec, ROW])
    kind = specs[spec, STATISTIC]
    if kind in (MEAN, SHARE):
        part = np.uintp(SUM if kind == MEAN else COUNT)
        for lane in range(width):
            records = totals[period, RECORDS, lane]
            out[row, start + np.uintp(lane)] = _known(records, totals[period, part, lane] / records)
    elif kind == RANGE:
        for lane in range(width):
            spread = totals[period, MAX, lane] - totals[period, MIN, lane]
            out[row, start + np.uintp(lane)] = _known(totals[period, RECORDS, lane], spread)
    elif kind == STD:
        for lane in range(width):
            records = totals[period, RECORDS, lane]
            spread = _deviation(records, totals[period, SHIFTED, lane], totals[period, SQUARES, lane])
            out[row, start + np.uintp(lane)] = _known(records, spread)
    elif kind == TREND:
        for lane in range(width):
            records = totals[period, RECORDS, lane]
            rise = (records - 1) * totals[period, SHIFTED, lane] - 2 * totals[period, MOMENTUM, lane]
            slope = 6 * rise / max(records * (records * records - 1), 1.0)
            out[row, start + np.uintp(lane)] = _known(records, slope)
    elif kind == GAP_STD:
        for lane in range(width):
            gaps = totals[period, COUNT, lane] - 1
            days = totals[period, SINCE_FIRST, lane] - totals[period, SINCE_LAST, lane]
            spread = _deviation(gaps, days, totals[period, GAP_SQUARES, lane])
            out[row, start + np.uintp(lane)] = _known(totals[period, RECORDS, lane], spread if gaps > 0 else NEVER)
    elif kind >= SHARE_OF_PRODUCTS:
        whole_period, part = (longer, np.uintp(SUM)) if kind == RATIO_TO_LONGER else (period, statistic)
        for lane in range(width):
            whole = totals[whole_period, part, lane]
            ratio = clipped(totals[period, SUM, lane] / whole)
            out[row, start + np.uintp(lane)] = _known(totals[period, RECORDS, lane], ratio if whole != 0 else NEVER)
    else:
        for lane in range(width):
            out[row, start + np.uintp(lane)] = _known(totals[period, RECORDS, lane], totals[period, statistic, lane])


@inline
def _known(records: float, value: float) -> float:
    return value if records > 0 else np.nan


@inline
def _deviation(count: float, total: float, squares: float) -> float:
    return float(np.sqrt(max(count * squares - total * total, 0.0)) / count)
