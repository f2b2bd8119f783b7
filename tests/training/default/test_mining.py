from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.features.inquiry_sources import Source
from app.features.itemsets import Item, Itemsets
from app.features.patterns import Matcher
from tests.reference import inquiries as reference
from tests.reference.inquiries import Inquiry, moments_of
from training.default.mining import Supports, mine


def supports_of(mined):
    counts = zip(mined.borrowers.tolist(), mined.defaulters.tolist(), strict=True)
    return {mined.pattern(row): pair for row, pair in enumerate(counts)}


def test_three_borrowers_give_the_supports_counted_by_hand():
    words = ("bank", "card", "payday")
    bank, card, payday = range(3)
    histories = [
        [Inquiry(date(2026, month, 10), word) for month, word in history]
        for history in (
            [(1, "bank"), (1, "card"), (2, "payday")],
            [(1, "card"), (1, "bank"), (3, "payday")],
            [(1, "bank"), (2, "card")],
        )
    ]
    itemsets = Itemsets(12, [Source("type", word, (word,)) for word in words], [Item(source) for source in range(3)])
    masks = itemsets.masks(moments_of(histories, date(2026, 3, 31)))
    found = supports_of(mine(masks, np.array([1, 0, 0]), Supports(1), 4))
    expected = {((bank,),): 3, ((bank, card),): 2, ((bank,), (payday,)): 2, ((bank,), (card,)): 1}
    assert {pattern: found[pattern][0] for pattern in expected} == expected
    assert ((card,), (bank,)) not in found
    assert Matcher(list(found))(masks).sum(axis=0).tolist() == [borrowers for borrowers, _ in found.values()]


def test_a_pattern_that_is_rare_overall_is_kept_if_it_is_common_among_defaulters():
    masks = reference.masks_of([[{0}, {1}]] * 2 + [[{0}]] * 38, 2)
    labels = np.array([1] * 4 + [0] * 36)
    assert set(supports_of(mine(masks, labels, Supports(4), 3))) == {((0,),)}
    assert supports_of(mine(masks, labels, Supports(4, 2), 3))[(0,), (1,)] == (2, 2)


borrowers = st.lists(
    st.tuples(st.lists(st.sets(st.integers(0, 3)), max_size=4), st.integers(0, 1)), min_size=1, max_size=12
)
supports = st.builds(Supports, st.integers(1, 6), st.integers(1, 4))
pairs = st.sets(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=2)


@given(borrowers, supports, st.integers(1, 4), pairs, st.sampled_from([0, 12, 28, 60]), st.integers(1, 10))
def test_the_miner_equals_plain_prefixspan_and_its_bound_loses_no_winner(rows, least, length, clashes, empty, keep):
    rows = rows + [([], 0)] * empty
    sequences, labels = [sequence for sequence, _ in rows], [label for _, label in rows]
    apart = np.zeros((4, 4), bool)
    for one, other in clashes:
        apart[one, other] = apart[other, one] = True
    expected = reference.frequent_patterns(sequences, labels, least, length, lambda one, other: apart[one, other])
    scores = sorted((reference.chi_square(*counts, labels) for counts in expected.values()), reverse=True)
    masks = reference.masks_of(sequences, 4) << np.uint64(empty)

    everything = mine(masks, np.array(labels), least, length, apart=apart)
    assert supports_of(everything) == expected
    assert everything.met == len(expected)
    assert everything.chi_square.tolist() == pytest.approx(scores)

    best = mine(masks, np.array(labels), least, length, apart=apart, keep=keep)
    assert best.chi_square.tolist() == pytest.approx(scores[:keep])
    assert supports_of(best).items() <= expected.items()


@pytest.mark.parametrize("shift", [0, 20, 56])
@pytest.mark.parametrize("seed", range(3))
def test_supports_stay_exact_as_the_borrowers_who_still_match_dwindle(seed, shift):
    random = np.random.default_rng(seed)
    held = random.random((400, 6, 5)) < [0.3, 0.2, 0.2, 0.1, 0.01]
    sequences = [[set(np.flatnonzero(month).tolist()) for month in months] for months in held]
    labels = (random.random(400) < 0.3).astype(int)
    expected = reference.frequent_patterns(sequences, labels.tolist(), Supports(12, 5), 5, lambda one, other: False)
    masks = reference.masks_of(sequences, 5) << np.uint64(shift)
    assert supports_of(mine(masks, labels, Supports(12, 5), 5)) == expected


def test_the_bound_saves_work_and_a_search_past_its_budget_gives_nothing():
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, 400)
    masks = random.integers(0, 64, (400, 5), np.uint64) & random.integers(0, 64, (400, 5), np.uint64)
    masks[:, 0] *= labels.astype(np.uint64)
    everything, best = (mine(masks, labels, Supports(5), 5, keep=keep) for keep in (10**6, 5))
    assert best.chi_square.tolist() == everything.chi_square[:5].tolist()
    assert best.checks < everything.checks / 10
    assert mine(masks, labels, Supports(5), 5, checks=everything.checks - 1) is None


def test_counts_pass_the_range_of_sixteen_bits():
    mined = mine(np.full((150_000, 1), 3, np.uint64), np.arange(150_000) % 2, Supports(1), 2)
    assert supports_of(mined) == {((0,),): (150_000, 75_000), ((0,), (0,)): (150_000, 75_000)}
