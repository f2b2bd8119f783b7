import numpy as np
import pytest

from training.splits import at_random, folds, hold_out, out_of_time

RANDOM = np.random.default_rng(0)
ONE_EACH = np.arange(5_000)
SEVERAL_EACH = RANDOM.integers(0, 4_000, 40_000)


def labels_of(borrowers, rate=0.2):
    return (np.random.default_rng(1).random(len(borrowers)) < rate).astype(np.int8)


def test_held_borrowers_are_apart_and_share_the_bad_rate():
    labels = (ONE_EACH < 100).astype(np.int8)
    kept, held = hold_out(ONE_EACH, labels, 0.2, seed=3)
    assert (len(kept), len(held), labels[held].sum()) == (4_000, 1_000, 20)


def test_folds_hold_each_sample_once_and_never_split_a_borrower():
    parts = folds(SEVERAL_EACH, labels_of(SEVERAL_EACH), 5, seed=0)
    assert sorted(np.concatenate([held for _, held in parts])) == list(range(len(SEVERAL_EACH)))
    assert not any(np.isin(SEVERAL_EACH[held], SEVERAL_EACH[kept]).any() for kept, held in parts)


def test_the_seed_decides_the_split():
    first, again, other = (at_random(ONE_EACH, labels_of(ONE_EACH), seed).test.tolist() for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize(("bad", "share"), [(2_000, 0.1), (800, 0.125), (100, 0.2)])
def test_the_test_share_grows_only_where_bad_outcomes_are_few(bad, share):
    split = at_random(ONE_EACH, (bad > ONE_EACH).astype(np.int8), seed=0)
    assert len(split.test) == pytest.approx(share * 5_000, abs=1)


@pytest.mark.parametrize("borrowers", [ONE_EACH, SEVERAL_EACH], ids=["one sample each", "several each"])
def test_out_of_time_is_later_and_of_other_borrowers_and_keeps_most_samples(borrowers):
    days = np.random.default_rng(2).integers(0, 700, len(borrowers))
    train, test, first_test_day = out_of_time(borrowers, labels_of(borrowers), days, seed=0)
    assert days[train].max() < first_test_day <= days[test].min()
    assert not np.isin(borrowers[test], borrowers[train]).any()
    assert len(train) > 0.78 * len(borrowers)


@pytest.mark.parametrize(
    "days",
    [np.zeros(5_000, int), ONE_EACH % 30, np.where(ONE_EACH < 100, ONE_EACH, 900), (ONE_EACH % 2) * 365],
    ids=["one day", "one month", "a few old stragglers", "two cohorts"],
)
def test_dates_that_do_not_really_spread_are_not_split_on(days):
    assert out_of_time(ONE_EACH, labels_of(ONE_EACH), days, seed=0) is None


def test_too_few_later_outcomes_are_not_split_on():
    assert out_of_time(ONE_EACH, labels_of(ONE_EACH, rate=0.02), ONE_EACH // 5, seed=0) is None
