"""PrefixSpan on bit masks.

A prefix's projected database is one mask a borrower: the months in which its last itemset can end. Growing the
prefix by an item is then an AND over all borrowers, which the compiler turns into vector instructions.
"""

import heapq
from typing import NamedTuple

import numpy as np

from app.features.patterns import Pattern
from app.kernels import Flags, Floats, Ints, inline, kernel

UNLIMITED = 2**62
_VECTOR_BYTES = 64
_BLOCK = 2**15  # borrowers whose count is sure to fit 16 bits, which keeps the vectors narrow


class Supports(NamedTuple):
    """A pattern is frequent if this many borrowers match it, or else this many defaulters."""

    borrowers: int
    defaulters: int = UNLIMITED


class Mined(NamedTuple):
    """Patterns by falling chi-square."""

    steps: Ints  # a row each: item + 1 starts a later month, -(item + 1) joins the month before, and 0 pads
    borrowers: Ints
    defaulters: Ints
    chi_square: Floats
    met: int  # frequent patterns that the search came across, kept or not
    checks: int  # candidates counted, the measure of work

    def pattern(self, row: int) -> Pattern:
        itemsets: list[tuple[int, ...]] = []
        for step in self.steps[row].tolist():
            if step > 0:
                itemsets.append((step - 1,))
            elif step < 0:
                itemsets[-1] += (-step - 1,)
        return tuple(itemsets)


def mine(
    masks: Ints,
    labels: Ints,
    supports: Supports,
    length: int,
    *,
    apart: Flags | None = None,
    keep: int = UNLIMITED,
    checks: int = UNLIMITED,
) -> Mined | None:
    """The `keep` best frequent patterns of at most `length` items, or None if that takes more than `checks`.

    `masks` has a row for each borrower and a column for each item. No itemset holds two items that are `apart`.
    """
    items = masks.shape[1]
    narrow = np.result_type(np.uint16, np.min_scalar_type(masks.max(initial=0)))
    by_item = np.ascontiguousarray(masks.astype(narrow, copy=False)[np.argsort(labels == 0, kind="stable")].T)
    apart = np.zeros((items, items), np.bool_) if apart is None else apart
    bad = int(np.count_nonzero(labels))
    found, met, checked = _search(by_item, bad, max(supports[0], 1), max(supports[1], 1), length, apart, keep, checks)
    if checked > checks:
        return None
    borrowers, defaulters, steps = found[:, 0], found[:, 1], found[:, 2:]
    scores = chi_squares(borrowers, defaulters, len(labels), bad)
    order = np.lexsort((np.count_nonzero(steps, axis=1), -scores))
    return Mined(steps[order], borrowers[order], defaulters[order], scores[order], met, checked)


@inline
def _chi_square(matched: int, matched_bad: int, total: int, bad: int) -> float:
    spread = float(matched) * (total - matched) * bad * (total - bad)
    return total * float(matched_bad * total - matched * bad) ** 2 / spread if spread else 0.0


@kernel
def chi_squares(matched: Ints, matched_bad: Ints, total: int, bad: int) -> Floats:
    scores = np.empty(len(matched))
    for row in range(len(matched)):
        scores[row] = _chi_square(matched[row], matched_bad[row], total, bad)
    return scores


@inline
def _bound(matched: int, matched_bad: int, total: int, bad: int, least: int, least_bad: int) -> float:
    """The most that a longer frequent pattern can score: chi-square is convex, so that is at a corner."""
    good = matched - matched_bad
    fewest_good = 0 if matched_bad >= least_bad else max(least - matched_bad, 0)
    fewest_bad = min(max(least - good, 0), least_bad)
    return max(
        _chi_square(matched, matched_bad, total, bad),
        _chi_square(matched_bad + fewest_good, matched_bad, total, bad),
        _chi_square(good + fewest_bad, fewest_bad, total, bad),
    )


@kernel
def _count(projected: Ints, masks: Ints) -> int:
    total = 0
    for start in range(0, len(masks), _BLOCK):
        left, right = projected[start : start + _BLOCK], masks[start : start + _BLOCK]
        count = np.uint16(0)
        for borrower in range(len(left)):
            count = np.uint16(count + np.uint16(left[borrower] & right[borrower] != 0))
        total += int(count)
    return total


@inline
def _count_among(projected: Ints, masks: Ints, borrowers: Ints, bad: int) -> tuple[int, int]:
    matched = matched_bad = 0
    for borrower in borrowers:
        holds = projected[borrower] & masks[borrower] != 0
        matched += holds
        matched_bad += holds & (borrower < bad)
    return matched, matched_bad


@kernel
def _project(projected: Ints, masks: Ints, ends: Ints, later: Ints) -> None:
    for borrower in range(len(masks)):
        ends[borrower] = projected[borrower] & masks[borrower]
    for borrower in range(len(masks)):
        later[borrower] = ends[borrower] ^ -ends[borrower]


@kernel
def _search(
    masks: Ints, bad: int, least: int, least_bad: int, length: int, apart: Flags, keep: int, checks: int
) -> tuple[Ints, int, int]:
    """Depth first. Defaulters are the first `bad` columns. Move m < items starts a later month with item m; move
    items + m adds item m to the last month."""
    items, total = masks.shape
    # By depth: the projection for each kind of move, and the best score that each move can lead to (-1: not frequent).
    projected = np.zeros((length, 2, total), masks.dtype)
    projected[0, 0] = ~projected[0, 0]
    promise = np.full((length, 2 * items), -1.0)
    sizes = np.zeros((length, 2 * items), np.int64)
    moves = np.zeros(length, np.int64)
    found = np.zeros((1024, 2 + length), np.int32)
    best = [(0.0, 0) for _ in range(0)]  # a heap of scores and their rows in `found`
    floor, met, checked, depth, fresh = -1.0, 0, 0, 0, True

    while depth >= 0 and checked <= checks:
        if fresh:
            last = moves[depth - 1] if depth else 0
            # Looking a few borrowers up one by one is quicker than a vector pass over all.
            few = depth > 0 and sizes[depth - 1, last] * _VECTOR_BYTES < total * masks.itemsize
            left = np.flatnonzero(projected[depth, 1]) if few else moves[:0]
            for move in range(2 * items if depth else items):
                joins, item = divmod(move, items)
                promise[depth, move] = -1.0
                if depth:
                    # Without the prefix's last item the pattern has more matches, so that one had to pass too.
                    if promise[depth - 1, move if last >= items else item] <= floor:
                        continue
                    if joins and (item <= last % items or _clashes(moves, depth, item, apart)):
                        continue
                checked += 1
                months = projected[depth, joins]
                if few:
                    matched, matched_bad = _count_among(months, masks[item], left, bad)
                else:
                    matched_bad = _count(months[:bad], masks[item, :bad])
                    matched = matched_bad + _count(months[bad:], masks[item, bad:])
                if matched < least and matched_bad < least_bad:
                    continue
                met += 1
                sizes[depth, move] = matched
                promise[depth, move] = _bound(matched, matched_bad, total, bad, least, least_bad)
                score = _chi_square(matched, matched_bad, total, bad)
                if score <= floor:
                    continue
                row = heapq.heappop(best)[1] if len(best) == keep else len(best)
                heapq.heappush(best, (score, row))
                if len(best) == keep:
                    floor = best[0][0]
                if row == len(found):
                    found = np.concatenate((found, found))
                moves[depth] = move
                found[row, 0], found[row, 1] = matched, matched_bad
                for step in range(length):
                    taken = moves[step]
                    found[row, 2 + step] = 0 if step > depth else taken + 1 if taken < items else items - taken - 1
            moves[depth] = -1

        move = moves[depth] + 1 if depth + 1 < length else 2 * items
        while move < 2 * items and promise[depth, move] <= floor:
            move += 1
        fresh = move < 2 * items
        if fresh:
            moves[depth] = move
            joins, item = divmod(move, items)
            _project(projected[depth, joins], masks[item], projected[depth + 1, 1], projected[depth + 1, 0])
        depth += 1 if fresh else -1
    return found[: len(best)], met, checked


@inline
def _clashes(moves: Ints, depth: int, item: int, apart: Flags) -> bool:
    """Whether the item must stay apart from one in the prefix's last month."""
    items = len(apart)
    for step in range(depth - 1, -1, -1):
        if apart[moves[step] % items, item]:
            return True
        if moves[step] < items:
            break
    return False
