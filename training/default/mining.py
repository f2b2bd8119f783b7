"""PrefixSpan on bit masks, with a bound on the chi-square that a longer pattern can reach."""

import heapq
from typing import NamedTuple

import numpy as np

from app.features.patterns import Pattern
from app.kernels import Flags, Floats, Ints, inline, kernel
from training.default.projections import VECTOR_BYTES, Held, count_matches, gather, held_in, narrow, project, room_for

UNLIMITED = 2**62
_COPIES_A_VECTOR = 4  # about how many masks are copied one by one in the time that one vector of them is counted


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
    apart = np.zeros((items, items), np.bool_) if apart is None else apart
    held, bad = held_in(masks, labels), int(np.count_nonzero(labels))
    found, met, checked = _search(held, bad, max(supports[0], 1), max(supports[1], 1), length, apart, keep, checks)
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
def _search(
    held: Held, bad: int, least: int, least_bad: int, length: int, apart: Flags, keep: int, checks: int
) -> tuple[Ints, int, int]:
    """Depth first. Move m < items starts a later month with item m; move items + m adds item m to the last month."""
    items, total, bounds = len(apart), len(held[0]) - 1, held[3]
    height = items + length
    room = room_for(held, height, length)
    # By depth: where its table starts in the room, the column where the table's defaulters end, and its width.
    tables = np.zeros((length, 3), np.int64)
    # By depth and move: the best score that it can lead to (-1: not frequent), and how many match.
    promise = np.full((length, 2 * items), -1.0)
    sizes = np.zeros((length, 2 * items), np.int64)
    moves = np.zeros(length, np.int64)
    found = np.zeros((1024, 2 + length), np.int32)
    best = [(0.0, 0) for _ in range(0)]  # a heap of scores and their rows in `found`
    floor, met, checked, depth, fresh = -1.0, 0, 0, 0, True

    while depth >= 0 and checked <= checks:
        start, split, width = tables[depth, 0], tables[depth, 1], tables[depth, 2]
        table, prefix = room[start : start + height * width].reshape(height, width), items + depth
        if fresh:
            children = 0
            last = moves[depth - 1] if depth else 0
            last_item = last % items
            for move in range(2 * items if depth else items):
                joins, item = (1, move - items) if move >= items else (0, move)
                promise[depth, move] = -1.0
                if depth:
                    # Without the prefix's last item the pattern has more matches, so that one had to pass too.
                    if promise[depth - 1, move if last >= items else item] <= floor:
                        continue
                    if joins and (item <= last_item or _clashes(moves, depth, item, apart)):
                        continue
                checked += 1
                if depth:
                    matched_bad = count_matches(table, prefix, item, joins, 0, split)
                    matched = matched_bad + count_matches(table, prefix, item, joins, split, width)
                else:
                    matched_bad = bounds[2 * item + 1] - bounds[2 * item]
                    matched = bounds[2 * item + 2] - bounds[2 * item]
                if matched < least and matched_bad < least_bad:
                    continue
                met += 1
                sizes[depth, move] = matched
                promise[depth, move] = _bound(matched, matched_bad, total, bad, least, least_bad)
                children += promise[depth, move] > floor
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
            if 0 < depth < length - 1 and _is_worth_narrowing(table, sizes[depth - 1, last], children):
                wanted = np.flatnonzero(np.maximum(promise[depth, :items], promise[depth, items:]) > floor)
                tables[depth, 0] += table.size
                tables[depth, 1], tables[depth, 2] = narrow(room[start + table.size :], table, split, prefix, wanted)
                fresh = False
                continue

        move = moves[depth] + 1 if depth + 1 < length else 2 * items
        while move < 2 * items and promise[depth, move] <= floor:
            move += 1
        fresh = move < 2 * items
        if fresh:
            moves[depth] = move
            joins, item = divmod(move, items)
            if depth:
                project(table[prefix + 1], table[prefix], table[item], joins)
            else:
                split, width = gather(room, height, held, item)
            tables[depth + 1, 0], tables[depth + 1, 1], tables[depth + 1, 2] = start, split, width
        depth += 1 if fresh else -1
    return found[: len(best)], met, checked


@inline
def _is_worth_narrowing(table: Ints, matched: int, children: int) -> bool:
    """Each child will try about as many moves as there are children. Those passes must save what copying costs."""
    width: int = table.shape[1]
    saved = _COPIES_A_VECTOR * children**2 * (width - matched) * table.itemsize // VECTOR_BYTES
    return 2 * matched <= width and saved > width + children * matched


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
