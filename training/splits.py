"""Divides samples so that no borrower is on both sides. Every part is an array of sample indexes, in order."""

from typing import NamedTuple

import numpy as np

from app.kernels import Floats, Ints

# The test share is as small as still holds this many of the rarer outcome: the rest is worth more in training.
TEST_SHARES = (0.1, 0.2)
WANTED_TEST_OUTCOMES = 100
# Testing out of time costs the model its newest samples, so it takes a real spread of dates and enough outcomes.
LEAST_SPREAD_DAYS = 180
LEAST_LATER_OUTCOMES = 50


class Split(NamedTuple):
    train: Ints
    test: Ints
    first_test_day: int | None  # out of time: training samples are from before this day, test samples from it on


def hold_out(borrowers: Ints, labels: Ints, share: float, seed: int) -> tuple[Ints, Ints]:
    """The samples kept, and those of about `share` of the borrowers, who have the same bad rate."""
    held = _places(borrowers, labels, seed) < share
    return np.flatnonzero(~held), np.flatnonzero(held)


def folds(borrowers: Ints, labels: Ints, count: int, seed: int) -> list[tuple[Ints, Ints]]:
    """For each fold, the samples kept and held. Every sample is held once."""
    fold = (_places(borrowers, labels, seed) * count).astype(np.int64)
    return [(np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in range(count)]


def at_random(borrowers: Ints, labels: Ints, seed: int) -> Split:
    return Split(*hold_out(borrowers, labels, _test_share(borrowers, labels), seed), None)


def out_of_time(borrowers: Ints, labels: Ints, days: Ints, seed: int) -> Split | None:
    """Earlier samples to train on, and later ones of other borrowers to test on. None if the dates do not allow it."""
    share = _test_share(borrowers, labels)
    early_day, first_test_day, late_day = np.quantile(days, [0.1, 1 - share, 0.9], method="higher")
    later = days >= first_test_day
    if late_day - early_day < LEAST_SPREAD_DAYS or later.mean() > 2 * share:
        return None
    # Test borrowers take their earlier samples out of training: draw only as many as cost `share` of those.
    cost = np.isin(borrowers[~later], borrowers[later]).mean()
    candidates = np.flatnonzero(later)
    test = candidates[hold_out(borrowers[later], labels[later], share / max(cost, share), seed)[1]]
    train = np.flatnonzero(~later & ~np.isin(borrowers, borrowers[test]))
    if min(rarer_outcomes(borrowers[part], labels[part]) for part in (train, test)) < LEAST_LATER_OUTCOMES:
        return None
    return Split(train, test, int(first_test_day))


def rarer_outcomes(borrowers: Ints, labels: Ints) -> int:
    """How many borrowers have the rarer outcome. One borrower's samples are too alike to count as several."""
    return min(len(np.unique(borrowers[labels == outcome])) for outcome in (0, 1))


def _test_share(borrowers: Ints, labels: Ints) -> float:
    return float(np.clip(WANTED_TEST_OUTCOMES / max(rarer_outcomes(borrowers, labels), 1), *TEST_SHARES))


def _places(borrowers: Ints, labels: Ints, seed: int) -> Floats:
    """Each sample's borrower's random place between 0 and 1, evenly spaced among borrowers with like outcomes."""
    owner = np.unique(borrowers, return_inverse=True)[1]
    bad_share = np.bincount(owner, labels) / np.bincount(owner)
    strata = np.ceil(bad_share * 2)  # never bad, at most half the time, mostly
    random = np.random.default_rng(seed)
    places = np.empty(len(strata))
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        places[members] = (random.permutation(len(members)) + 0.5) / len(members)
    return places[owner]
