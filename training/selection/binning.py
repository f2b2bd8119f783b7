"""Bins many features at once: quantile pre-bins, ChiMerge, and weights of evidence, for each fold and for all rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.features.bins import NEVER
from app.kernels import Flags, Floats, Ints, inline, kernel
from training.selection.chimerge import merge_into
from training.selection.folds import FOLDS, Folds
from training.selection.recipe import Binning

PRE_BINS = 33  # a multiple of the 3 edges that one pass counts
_CHUNK = 8_192  # values that stay in the fastest cache while every edge is compared with them


class Binned(NamedTuple):
    """A row for each feature. Its cells are PRE_BINS intervals, then the special values, then missing."""

    edges: Floats  # where each pre-bin starts; NaN beyond the last
    specials: Floats  # NaN for those that a feature does not have
    counts: Floats  # by label and cell
    starts: Flags  # the pre-bins that start a merged bin
    woe: Floats  # by fold and cell; the last "fold" is fitted on all rows
    gains: Floats  # by fold: how much the weights raise its log-likelihood

    def cross_fitted(self, values: Floats, folds: Folds) -> Floats:
        return _encode(values, self.edges, self.specials, self.woe, folds.bounds[::2].copy(), 0)

    def encoded(self, values: Floats) -> Floats:
        return _encode(values, self.edges, self.specials, self.woe, np.array([0, values.shape[1]]), FOLDS)

    def take(self, picks: Ints) -> "Binned":
        return Binned._make(part[picks] for part in self)


def bin_features(
    values: Floats, folds: Folds, binning: Binning, directions: Ints, specials: Sequence[Sequence[float]] = ()
) -> Binned:
    """`values` has a float32 row for each feature, in the folds' order. NEVER is always the first special value."""
    count = len(values)
    marks = np.full((count, 1 + max(map(len, specials), default=0)), np.nan, np.float32)
    marks[:, 0] = NEVER
    for row, its_specials in enumerate(specials):
        marks[row, 1 : 1 + len(its_specials)] = its_specials
    cells = PRE_BINS + marks.shape[1] + 1
    binned = Binned(
        np.full((count, PRE_BINS), np.nan, np.float32),
        marks,
        np.zeros((count, 2, cells)),
        np.zeros((count, PRE_BINS), np.bool_),
        np.zeros((count, FOLDS + 1, cells), np.float32),
        np.zeros((count, FOLDS)),
    )
    probe = folds.probe(values)
    probe.sort(axis=1)
    limits = binning.max_bins, float(binning.min_share), float(binning.chi_square), float(binning.shrinkage)
    _bin(*binned, values, probe, folds.bounds, directions.astype(np.int64), limits, binning.cross_fit)
    return binned


@kernel
def _bin(
    edges: Floats,
    specials: Floats,
    counts: Floats,
    starts: Flags,
    woe: Floats,
    gains: Floats,
    values: Floats,
    probe: Floats,
    bounds: Ints,
    directions: Ints,
    limits: tuple[int, float, float, float],
    cross_fit: bool,
) -> None:
    cells = counts.shape[2]
    by_part, others = np.empty((2 * FOLDS, cells)), np.empty((2, cells))
    merged, room = np.empty(PRE_BINS + 1, np.int64), np.empty((3, PRE_BINS + 1))
    for feature in range(len(values)):
        pre_bins = _cut(edges[feature], probe[feature], specials[feature])
        _count(by_part, values[feature], bounds, edges[feature], pre_bins, specials[feature])
        for part in range(2 * FOLDS):
            for cell in range(cells):
                counts[feature, part % 2, cell] += by_part[part, cell]
        for fold in range(FOLDS, -1, -1):
            held_out = cross_fit and fold < FOLDS
            for label in range(2):
                for cell in range(cells):
                    others[label, cell] = counts[feature, label, cell]
                    if held_out:
                        others[label, cell] -= by_part[2 * fold + label, cell]
            if held_out or fold == FOLDS:
                bins = _weigh(woe[feature, fold], merged, room, others, pre_bins, directions[feature], limits)
            else:
                for cell in range(cells):
                    woe[feature, fold, cell] = woe[feature, FOLDS, cell]
            if fold == FOLDS:
                for start in merged[:bins]:
                    starts[feature, start] = True
            else:
                gains[feature, fold] = _gain(woe[feature, fold], by_part[2 * fold], by_part[2 * fold + 1], others)


@kernel
def _cut(edges: Floats, ordered: Floats, specials: Floats) -> int:
    """Cut a sorted sample into pre-bins of about equal size. A value common enough to fill one gets its own."""
    enough = len(ordered) / PRE_BINS
    edges[0], count, filled, first, below = -np.inf, 1, 0, 0, -np.inf
    while first < len(ordered) and not np.isnan(ordered[first]):
        value, last = ordered[first], first + 1
        while last < len(ordered) and ordered[last] == value:
            last += 1
        is_special = False
        for special in specials:
            is_special |= value == special
        if not is_special:
            if filled and (filled >= enough or last - first >= enough) and count < PRE_BINS and value < np.inf:
                edges[count], count, filled = _round_between(below, value), count + 1, 0
            filled, below = filled + last - first, value
        first = last
    return count


@kernel
def _round_between(below: float, above: float) -> float:
    """The roundest number over `below` and at most `above`. It reads well, and gives away no borrower's amount."""
    if below < 0 <= above:
        return 0.0
    unit = 10.0 ** np.floor(np.log10(abs(above)))
    for _ in range(7):
        edge = np.float32(np.floor((above + abs(above) * 6e-8) / unit) * unit)  # float32 may hold 0.3 as just under it
        if below < edge <= above:
            return float(edge)
        unit /= 10
    return above


@kernel
def _count(by_part: Floats, values: Floats, bounds: Ints, edges: Floats, pre_bins: int, specials: Floats) -> None:
    """Counting the values at or above each edge is all vector instructions, unlike searching for each one's bin."""
    by_part[:] = 0
    for part in range(len(by_part)):
        row = by_part[part]
        for start in range(bounds[part], bounds[part + 1], _CHUNK):
            chunk = values[start : min(start + _CHUNK, bounds[part + 1])]
            # Most features have few pre-bins and no special value but NEVER, so this first pass is their only one.
            a, b, c, never = edges[0], edges[1], edges[2], specials[0]
            first = second = third = fourth = np.int32(0)
            for at in range(len(chunk)):
                first, second = _tally(first, chunk[at] >= a), _tally(second, chunk[at] >= b)
                third, fourth = _tally(third, chunk[at] >= c), _tally(fourth, chunk[at] == never)
            row[0], row[1], row[2] = row[0] + first, row[1] + second, row[2] + third
            row[PRE_BINS] += fourth
            for edge in range(3, pre_bins, 3):
                a, b, c = edges[edge], edges[edge + 1], edges[edge + 2]
                first = second = third = np.int32(0)
                for at in range(len(chunk)):
                    first, second = _tally(first, chunk[at] >= a), _tally(second, chunk[at] >= b)
                    third = _tally(third, chunk[at] >= c)
                row[edge], row[edge + 1], row[edge + 2] = (
                    row[edge] + first,
                    row[edge + 1] + second,
                    row[edge + 2] + third,
                )
            for number in range(1, len(specials)):
                special, first = specials[number], np.int32(0)
                if not np.isnan(special):
                    for at in range(len(chunk)):
                        first = _tally(first, chunk[at] == special)
                    row[PRE_BINS + number] += first
        row[-1] = bounds[part + 1] - bounds[part] - row[0]
        for number, special in enumerate(specials):
            for edge in range(pre_bins):
                row[edge] -= row[PRE_BINS + number] if special >= edges[edge] else 0
        for edge in range(pre_bins - 1):
            row[edge] -= row[edge + 1]


@inline
def _tally(count: np.int32, found: bool) -> np.int32:
    """Kept at 32 bits, so that a vector holds as many counts as values."""
    return np.int32(count + found)


@kernel
def _weigh(
    woe: Floats,
    starts: Ints,
    room: Floats,
    counts: Floats,
    pre_bins: int,
    direction: int,
    limits: tuple[int, float, float, float],
) -> int:
    """Merge the pre-bins, and give each cell its bin's weight of evidence. Returns the number of intervals."""
    max_bins, min_share, threshold, shrinkage = limits
    all_good, all_bad = counts[0].sum(), counts[1].sum()
    good, bad, min_rows = counts[0, :pre_bins], counts[1, :pre_bins], max(min_share * (all_good + all_bad), 1.0)
    bins = merge_into(starts, room, good, bad, max_bins, min_rows, threshold, direction)
    for cell in range(PRE_BINS, len(woe)):
        woe[cell] = evidence(counts[0, cell], counts[1, cell], all_good, all_bad, shrinkage)
    rows, weights = room[0], room[2]
    for each in range(bins):
        weights[each] = evidence(room[0, each], room[1, each], all_good, all_bad, shrinkage)
        rows[each] += room[1, each]
    if direction:
        # Shrinkage pulls small bins further than large ones, and NEVER lies beyond the last interval.
        rows[bins], weights[bins] = counts[0, PRE_BINS] + counts[1, PRE_BINS], woe[PRE_BINS]
        _straighten(weights, rows, bins + 1, direction)
        woe[PRE_BINS] = weights[bins]
    starts[bins] = pre_bins
    for each in range(bins):
        for cell in range(starts[each], starts[each + 1]):
            woe[cell] = weights[each]
    return bins


@kernel
def evidence(good: float, bad: float, all_good: float, all_bad: float, shrinkage: float) -> float:
    """ln(bad share / good share). Without shrinkage, a bin that lacks good or bad rows is given half of one."""
    if good + bad == 0 or all_good == 0 or all_bad == 0:
        return 0.0
    added = shrinkage / (all_good + all_bad)
    return float(np.log(((bad + added * all_bad) or 0.5) * all_good / (((good + added * all_good) or 0.5) * all_bad)))


@inline
def _straighten(weights: Floats, rows: Floats, count: int, direction: int) -> None:
    """Isotonic regression: each run that goes the wrong way takes its mean."""
    for last in range(1, count):
        first, mean, size = last, weights[last], rows[last]
        while first > 0 and direction * (weights[first - 1] - mean) > 0:
            first -= 1
            size += rows[first]
            mean += (weights[first] - mean) * (rows[first] / size if size else 1.0)
        for each in range(first, last + 1):
            weights[each] = mean


@kernel
def _gain(woe: Floats, good: Floats, bad: Floats, fitted_on: Floats) -> float:
    rate = fitted_on[1].sum() / max(fitted_on.sum(), 1.0)
    gain = weight = normaliser = 0.0
    for cell in range(len(woe)):
        if good[cell] + bad[cell]:
            if woe[cell] != weight:
                weight = float(woe[cell])
                normaliser = np.log(1 - rate + rate * np.exp(weight))
            gain += bad[cell] * weight - (good[cell] + bad[cell]) * normaliser
    return gain


@kernel
def _encode(values: Floats, edges: Floats, specials: Floats, woe: Floats, bounds: Ints, first_fold: int) -> Floats:
    encoded = np.empty(values.shape, np.float32)
    for feature in range(len(values)):
        for part in range(len(bounds) - 1):
            weights = woe[feature, first_fold + part]
            given, out = values[feature, bounds[part] : bounds[part + 1]], encoded[feature, bounds[part] :]
            missing = weights[-1]
            for at in range(len(given)):
                out[at] = missing
            for cell in range(PRE_BINS):
                edge, weight = edges[feature, cell], weights[cell]
                if not np.isnan(edge) and (cell == 0 or weight != weights[cell - 1]):
                    for at in range(len(given)):
                        out[at] = weight if given[at] >= edge else out[at]
            for number, special in enumerate(specials[feature]):
                if not np.isnan(special):
                    weight = weights[PRE_BINS + number]
                    for at in range(len(given)):
                        out[at] = weight if given[at] == special else out[at]
    return encoded
