"""Sequential patterns of inquiries: matching them, and saying what a match means."""

from collections.abc import Sequence

import numpy as np

from app.features.itemsets import APPLICATIONS, MEASURES, Item, Itemsets
from app.kernels import Floats, Ints, kernel

Pattern = tuple[tuple[int, ...], ...]  # sets of item numbers, each within a later month than the one before

# What comes before an item in the flat form of patterns.
_SAME_MONTH, _LATER_MONTH, _NEW_PATTERN = range(3)


class Matcher:
    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self._count = len(patterns)
        steps = [
            (item, _SAME_MONTH if place else _LATER_MONTH if position else _NEW_PATTERN)
            for pattern in patterns
            for position, itemset in enumerate(pattern)
            for place, item in enumerate(itemset)
        ]
        self._steps = np.array(steps, np.int64).reshape(-1, 2)

    def __call__(self, masks: Ints) -> Floats:
        """1 or 0 for each row of `Itemsets.masks` and each pattern."""
        return _match(masks, self._steps, self._count)


@kernel
def _match(masks: Ints, steps: Ints, count: int) -> Floats:
    matched = np.zeros((len(masks), count), np.float32)
    none = np.uint64(0)
    for moment in range(len(masks)):
        pattern, months = -1, none
        for step in range(len(steps)):
            if steps[step, 1] == _NEW_PATTERN:
                pattern, months = pattern + 1, ~none
            elif steps[step, 1] == _LATER_MONTH:
                months ^= none - months  # the bits above the lowest one
            months &= masks[moment, steps[step, 0]]
            matched[moment, pattern] = months != none
    return matched


def latest_match(pattern: Pattern, masks: Sequence[int]) -> list[int] | None:
    """The bit of each itemset's month in one borrower's most recent match."""
    bits: list[int] = []
    for itemset in reversed(pattern):
        months = (1 << bits[0]) - 1 if bits else -1
        for item in itemset:
            months &= masks[item]
        if not months:
            return None
        bits.insert(0, months.bit_length() - 1)
    return bits


def pattern_name(pattern: Pattern, itemsets: Itemsets) -> str:
    """Such as `pattern:type=microloan > type=p2p institutions 2+`."""

    def name(item: Item) -> str:
        source = itemsets.sources[item.source].name
        top = "+" if item.high is None else f"-{item.high}" if item.high > item.low else ""
        return source if item.plain else f"{source} {MEASURES[item.measure]} {item.low}{top}"

    return "pattern:" + " > ".join(" & ".join(name(itemsets.items[item]) for item in month) for month in pattern)


def pattern_text(pattern: Pattern, itemsets: Itemsets) -> str:
    """A clause that is true of every borrower who matches."""
    clauses = []
    for position, itemset in enumerate(pattern):
        items = [itemsets.items[item] for item in itemset]
        clause = " and ".join(_item_text(item, itemsets, alone=len(items) == 1) for item in items)
        if position:
            clause += " in a later month"
        elif len(items) > 1 or not items[0].plain:
            clause += " in one month"
        clauses.append(clause)
    return "applied " + ", then ".join(clauses)


def _item_text(item: Item, itemsets: Itemsets, *, alone: bool) -> str:
    source = itemsets.sources[item.source]
    one = f"{'an' if source.lender[0] in 'aeio' else 'a'} {source.lender}"
    if item.plain:
        return f"to {one}"
    if item.high == 1:
        return f"exactly once to {one}" if item.measure == APPLICATIONS else f"to exactly one {source.lender}"
    if item.high is None:
        number = f"{item.low} or more"
    elif item.high == item.low:
        number = str(item.low)
    elif item.high == item.low + 1:
        number = f"{item.low} or {item.high}"
    else:
        number = f"between {item.low} and {item.high}"
    # A roll-up's count includes whatever else the clause names.
    total = "" if alone or source.kind == "type" else "a total of "
    if item.measure == APPLICATIONS:
        times = "exactly twice" if number == "2" else f"{total}{number} times"
        return f"{times} to {source.lender}s"
    return f"to {total}{number} {source.lender}s"
