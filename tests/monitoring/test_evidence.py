import math

import numpy as np
import pytest

from app.models.metrics import auc
from app.monitoring.evidence import auc_influence, has_moved, means_differ, psi, rate_is_off


def counts(*numbers):
    return np.array(numbers, float)


def test_psi_is_the_textbook_sum():
    by_hand = 0.1 * math.log(0.6 / 0.5) + 0.1 * math.log(0.5 / 0.4)
    assert psi(counts(500, 500, 0), counts(60, 40, 0)) == pytest.approx(by_hand)


@pytest.mark.parametrize("size", [80, 800, 80_000])
def test_a_bin_that_empties_gives_a_finite_index_and_has_moved(size):
    trained, month = counts(1000, 600, 400), counts(0.625, 0.375, 0) * size
    assert 0.25 < psi(trained, month) < 3
    assert has_moved(trained, month, checks=300)


@pytest.mark.parametrize("size", [30, 60, 200])
def test_small_months_drawn_from_the_training_shares_have_not_moved(size):
    random, shares = np.random.default_rng(size), np.array([0.099] * 10 + [0.01])
    months = random.multinomial(size, shares, 2000).astype(float)
    assert size == 200 or np.mean([psi(shares * 2000, month) > 0.25 for month in months]) > 0.1
    assert sum(has_moved(shares * 2000, month) for month in months) == 0


@pytest.mark.parametrize(
    ("bad", "known", "predicted", "off"),
    [
        (0, 30, 0.1, False),
        (4, 100, 0.01, False),
        (12, 100, 0.01, True),
        (200, 1000, 0.1, True),
        (40, 1000, 0.1, True),
        (120_000, 1_000_000, 0.1, False),  # certain, but too small to matter
    ],
)
def test_a_rate_is_off_only_by_much_and_beyond_chance(bad, known, predicted, off):
    assert rate_is_off(bad, known, predicted) == off


def test_mean_risk_differs_only_by_much_and_beyond_chance():
    draw = np.random.default_rng(0).beta
    assert means_differ(draw(1, 9, 1000), draw(1, 5, 1000))
    assert not means_differ(draw(1, 9, 30), draw(1, 5, 30))
    assert not means_differ(draw(1, 9, 50_000), draw(1, 7.5, 50_000))


def test_the_error_of_an_auc_is_its_spread_over_fresh_samples():
    random, labels = np.random.default_rng(0), np.repeat([1, 0], [100, 400])
    draws = [np.round(random.normal(labels), 1) for _ in range(400)]
    errors = [math.sqrt(np.square(auc_influence(labels, scores)).sum()) for scores in draws]
    assert np.mean(errors) == pytest.approx(np.std([auc(labels, scores) for scores in draws]), rel=0.1)
