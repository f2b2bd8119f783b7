"""ChiMerge, weights of evidence and the Pearson filter, on lists and with exact fractions."""

import math
from fractions import Fraction

import numpy as np


def chi_square(left, right):
    total = sum(left) + sum(right)
    expected = [
        (row, k, Fraction(sum(row) * (left[k] + right[k]), total or 1)) for row in (left, right) for k in (0, 1)
    ]
    return sum((row[k] - mean) ** 2 / mean for row, k, mean in expected if mean)


def chimerge(good, bad, max_bins, min_rows, threshold, direction):
    starts = list(range(len(good)))

    def pairs():
        bins = [(sum(good[a:b]), sum(bad[a:b])) for a, b in zip(starts, [*starts[1:], len(good)], strict=True)]
        return [(at, bins[at - 1], bins[at]) for at in range(1, len(bins))]

    while direction and (wrong := [at for at, a, b in pairs() if direction * (b[1] * sum(a) - a[1] * sum(b)) <= 0]):
        del starts[wrong[0]]
    while neighbours := pairs():
        small = [(at, a, b) for at, a, b in neighbours if min(sum(a), sum(b)) < min_rows]
        least, at = min((chi_square(a, b), at) for at, a, b in small or neighbours)
        if not small and len(starts) <= max_bins and least >= threshold:
            break
        del starts[at]
    return starts


def bin_of(value, edges, specials):
    if math.isnan(value):
        return len(edges) + len(specials) + 1
    if value in specials:
        return len(edges) + 1 + specials.index(value)
    return sum(value >= edge for edge in edges)


def woe(labels_in_bin, all_labels, shrinkage):
    if not len(labels_in_bin):
        return 0.0
    rate = sum(all_labels) / len(all_labels)
    bad = sum(labels_in_bin) + shrinkage * rate or 0.5
    good = len(labels_in_bin) - sum(labels_in_bin) + shrinkage * (1 - rate) or 0.5
    return math.log(bad / good) - math.log(rate / (1 - rate))


def unlike(rows, limit, most):
    kept = []
    for at, row in enumerate(rows):
        if all(abs(np.corrcoef(row, rows[other])[0, 1]) <= limit for other in kept):
            kept.append(at)
    return kept[:most]
