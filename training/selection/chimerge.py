"""ChiMerge (Kerber, 1992): merge the two most alike neighbours until the limits hold."""

import numpy as np

from app.kernels import Floats, Ints, inline, kernel


@kernel
def chimerge(good: Floats, bad: Floats, max_bins: int, min_rows: float, threshold: float, direction: int) -> Ints:
    """From the counts of ordered values, the index at which each bin starts.

    There are at most `max_bins`, each has `min_rows`, and neighbours differ by a chi-square of at least `threshold`.
    With a `direction` of 1 the bad rate rises from bin to bin, and with -1 it falls.
    """
    starts = np.empty(len(good), np.int64)
    count = merge_into(starts, np.empty((3, len(good))), good, bad, max_bins, min_rows, threshold, direction)
    return starts[:count]


@kernel
def merge_into(
    starts: Ints, room: Floats, good: Floats, bad: Floats, max_bins: int, min_rows: float, threshold: float, way: int
) -> int:
    """`chimerge` without allocation. Returns the number of bins, whose good and bad counts start `room`'s rows."""
    goods, bads, chi = room[0], room[1], room[2]  # chi[i] compares bins i and i + 1
    count = 0
    for value in range(len(good)):
        starts[count], goods[count], bads[count] = value, good[value], bad[value]
        while way and count and way * (bads[count] * goods[count - 1] - bads[count - 1] * goods[count]) <= 0:
            goods[count - 1] += goods[count]
            bads[count - 1] += bads[count]
            count -= 1
        count += 1
    for pair in range(count - 1):
        chi[pair] = _chi_square(goods[pair], bads[pair], goods[pair + 1], bads[pair + 1])

    while count > 1:
        # Small bins go first, so that a freak among a few rows cannot use up one of the bins allowed.
        closest, least = -1, np.inf
        for pair in range(count - 1):
            if chi[pair] < least and min(goods[pair] + bads[pair], goods[pair + 1] + bads[pair + 1]) < min_rows:
                closest, least = pair, chi[pair]
        if closest < 0:
            min_rows = 0.0
            for pair in range(count - 1):
                if chi[pair] < least:
                    closest, least = pair, chi[pair]
            if count <= max_bins and least >= threshold:
                break
        goods[closest] += goods[closest + 1]
        bads[closest] += bads[closest + 1]
        count -= 1
        for moved in range(closest + 1, count):
            starts[moved], chi[moved] = starts[moved + 1], chi[moved + 1]
            goods[moved], bads[moved] = goods[moved + 1], bads[moved + 1]
        for pair in range(max(closest - 1, 0), min(closest + 1, count - 1)):
            chi[pair] = _chi_square(goods[pair], bads[pair], goods[pair + 1], bads[pair + 1])
    return count


@inline
def _chi_square(good: float, bad: float, next_good: float, next_bad: float) -> float:
    margins = (good + bad) * (next_good + next_bad) * (good + next_good) * (bad + next_bad)
    return (good + bad + next_good + next_bad) * (good * next_bad - bad * next_good) ** 2 / margins if margins else 0.0
