"""From samples to the patterns that a booster is given, within a budget of work."""

from typing import NamedTuple

import numpy as np

from app.features.inquiry_sources import Source
from app.features.itemsets import Item, Itemsets
from app.features.patterns import Pattern
from app.kernels import Flags, Ints
from app.models.default_inputs import PatternSet, PatternSpec
from training.default.items import frequency_items
from training.default.mining import UNLIMITED, Mined, Supports, mine
from training.default.recipe import Recipe
from training.fitting import Samples

WORK_BYTES = 2 * 10**10  # of masks read in one search, about half a second. Work is counted, so that a seed repeats
CHECKS_A_SAMPLE = 100  # so that a small portfolio, which could not tell more patterns apart, is quick
MOST_INPUTS = 2_000  # where a share of all frequent patterns is wanted
BEST_OF_A_LENGTH = 1_500  # otherwise


class Found(NamedTuple):
    patterns: PatternSet
    length_cap: int
    met: int


def search(samples: Samples, sources: list[Source], recipe: Recipe) -> Found:
    """Mine with a rising cap on length, for as long as a whole search fits the budget."""
    items = [Item(source) for source in range(len(sources))]
    if recipe.frequency_items:
        items += frequency_items(samples, recipe.months, sources, open_ended=recipe.frequency_items == "at_least")
    itemsets = Itemsets(recipe.months, sources, items)
    masks, labels = itemsets.masks(samples.moments), samples.labels
    useful = np.sort(np.unique(np.ascontiguousarray(masks.T).view(f"V{8 * len(masks)}"), return_index=True)[1])
    items, masks = [itemsets.items[index] for index in useful], masks[:, useful]
    supports = Supports(_at_least(recipe.support, len(labels)))
    if recipe.default_support is not None:
        supports = Supports(supports.borrowers, _at_least(recipe.default_support, int(labels.sum())))
    apart = _apart(itemsets, items)
    mask_bytes = 2 if itemsets.months <= 16 else 4 if itemsets.months <= 32 else 8
    checks = min(WORK_BYTES // (len(labels) * mask_bytes), CHECKS_A_SAMPLE * max(len(labels), 2_000))
    keep = BEST_OF_A_LENGTH if recipe.top_share is None else UNLIMITED

    searches: list[Mined] = []
    for length in range(1, recipe.longest + 1):
        mined = mine(masks, labels, supports, length, apart=apart, keep=keep, checks=checks)
        if mined is None or (searches and recipe.top_share and mined.met * recipe.top_share > MOST_INPUTS):
            break
        searches.append(mined)
        if not mined.steps[:, -1].any():
            break

    if recipe.top_share is None:
        patterns = list(dict.fromkeys(mined.pattern(row) for mined in searches for row in range(len(mined.steps))))
    else:
        top = _at_least(recipe.top_share, searches[-1].met)
        patterns = [searches[-1].pattern(row) for row in range(top)]
    spec = PatternSpec(months=itemsets.months, sources=itemsets.sources, items=items, patterns=patterns)
    return Found(PatternSet(spec), len(searches), searches[-1].met if searches else 0)


def narrowed(patterns: PatternSet, picks: Ints) -> PatternSet:
    """Only these patterns, and only the items and sources that they use."""
    spec = patterns.spec
    picked = [spec.patterns[pick] for pick in picks]
    used = sorted({item for pattern in picked for itemset in pattern for item in itemset})
    sources = sorted({spec.items[item].source for item in used})
    renumbered: list[Pattern] = [tuple(tuple(map(used.index, itemset)) for itemset in pattern) for pattern in picked]
    return PatternSet(
        PatternSpec(
            months=spec.months,
            sources=[spec.sources[source] for source in sources],
            items=[spec.items[item]._replace(source=sources.index(spec.items[item].source)) for item in used],
            patterns=renumbered,
        )
    )


def _at_least(share: float, count: int) -> int:
    # In floats, 0.07 of 100 is a little over 7.
    return int(np.ceil(round(share * count, 6)))


def _apart(itemsets: Itemsets, items: list[Item]) -> Flags:
    """An item beside one that it implies says nothing more, and would only multiply the patterns."""
    implied: Flags = np.array([[itemsets.implies(item, other) for other in items] for item in items])
    return implied | implied.T
