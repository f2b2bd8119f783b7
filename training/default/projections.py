"""The miner's projected databases.

A table has a column for each borrower who may still match, defaulters first. It has a row of masks for each item, and
then one for each length of prefix: the months in which that prefix's last itemset can end. Growing a prefix by an item
is an AND of two rows, which the compiler turns into vector instructions.
"""

from typing import Any

import numpy as np

from app.kernels import Flags, Ints, inline, kernel

VECTOR_BYTES = 64
_RUN = 32  # columns are padded to whole runs, so that rows start where vectors do, and loops leave no remainder
_BLOCK = 2**15  # borrowers whose count is sure to fit the narrowest masks, which keeps the vectors full

# The masks that are not empty, as `offsets`, `items`, `masks`, `bounds` and `holders`. Borrower b owns the items and
# masks from offsets[b] to offsets[b + 1]. Item i's holders start at bounds[2i], and its good ones at bounds[2i + 1].
Held = tuple[Ints, Ints, Ints, Ints, Ints]


def held_in(masks: Ints, labels: Ints) -> Held:
    cells = np.flatnonzero(masks != 0)
    filled = masks.ravel()[cells]
    narrowest = np.result_type(np.uint16, np.min_scalar_type(filled.max(initial=0)))
    return _index(cells, filled.astype(narrowest, copy=False), labels == 0, masks.shape[1])


@kernel
def _index(cells: Ints, masks: Ints, good: Flags, count: int) -> Held:
    offsets, bounds = np.zeros(len(good) + 1, np.int64), np.zeros(2 * count + 1, np.int64)
    items, holders = np.empty(len(cells), np.uint32), np.empty(len(cells), np.uint32)
    at = 0
    for borrower in range(len(good)):
        while at < len(cells) and cells[at] < (borrower + 1) * count:
            items[at] = cells[at] - borrower * count
            bounds[2 * items[at] + good[borrower] + 1] += 1
            at += 1
        offsets[borrower + 1] = at
    bounds = np.cumsum(bounds)
    free = bounds.copy()
    for borrower in range(len(good)):
        for at in range(offsets[borrower], offsets[borrower + 1]):
            part = 2 * items[at] + good[borrower]
            holders[free[part]] = borrower
            free[part] += 1
    return offsets, items, masks, bounds, holders


@kernel
def room_for(held: Held, height: int, tables: int) -> Ints:
    """Enough for a stack of tables, each with at most half the columns of the one before, and its padding."""
    offsets, _, masks, _, _ = held
    room = np.empty(height * 2 * (len(offsets) + 2 * _RUN * tables) + VECTOR_BYTES, masks.dtype)
    return room[(VECTOR_BYTES - np.int64(room.ctypes.data) % VECTOR_BYTES) // room.itemsize :]


@inline
def _padded(borrowers: int) -> int:
    return -(-borrowers // _RUN) * _RUN


@kernel
def gather(room: Ints, height: int, held: Held, first: int) -> tuple[int, int]:
    """Write the table of the prefix that is `first` alone. Returns the column where defaulters end, and the width."""
    offsets, items, masks, bounds, holders = held
    start, middle, end = bounds[2 * first : 2 * first + 3]
    split = _padded(middle - start)
    width = split + _padded(end - middle)
    table = room[: height * width].reshape(height, width)
    room[: len(bounds) // 2 * width] = 0
    for place in range(start, end):
        borrower, column = holders[place], np.uint64(place - start if place < middle else split + place - middle)
        for at in range(np.uint64(offsets[borrower]), np.uint64(offsets[borrower + 1])):
            table[items[at], column] = masks[at]
    project(table[len(bounds) // 2 + 1], table[first], table[first], 1)
    return split, width


@kernel
def narrow(room: Ints, table: Ints, split: int, prefix: int, wanted: Ints) -> tuple[int, int]:
    """Like `gather`, of those in `table` who match `prefix`. Only that row and the `wanted` ones are written."""
    columns, count = np.empty(table.shape[1] + 1, np.uint32), 0
    for column in range(np.uint64(table.shape[1])):
        columns[np.uint64(count)] = column
        count += table[prefix, column] != 0
    bad = int(np.searchsorted(columns[:count], split))
    new_split = _padded(bad)
    width = new_split + _padded(count - bad)
    narrowed = room[: len(table) * width].reshape(len(table), width)
    narrowed[prefix] = 0  # so that padding matches nothing, whatever the items' rows hold there
    for row in np.append(wanted, prefix):
        for start, end, shift in ((0, bad, 0), (bad, count, new_split - bad)):
            source, target, picks = table[row], narrowed[row, start + shift :], columns[start:end]
            for at in range(len(picks)):
                target[at] = source[picks[at]]
    return new_split, width


@inline
def _matches(ends: Any, mask: Any, joins: int) -> Any:
    """The months of `mask` that are among `ends` if it joins them, or else after the first of them."""
    return (ends if joins else ends ^ -ends) & mask


@inline
def count_matches(table: Ints, prefix: int, item: int, joins: int, start: int, end: int) -> int:
    """How many of the columns from `start` to `end` match the prefix grown by the item."""
    like_a_mask, total = table.dtype.type, 0
    for block in range(start, end, _BLOCK):
        count = like_a_mask(0)
        for at in range(np.uint64(block), np.uint64(min(block + _BLOCK, end))):
            count = like_a_mask(count + (like_a_mask(_matches(table[prefix, at], table[item, at], joins)) != 0))
        total += int(np.int64(count))
    return total


@kernel
def project(ends: Ints, prefix: Ints, masks: Ints, joins: int) -> None:
    for at in range(len(ends)):
        ends[at] = _matches(prefix[at], masks[at], joins)
