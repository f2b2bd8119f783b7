import math

import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.metrics import log_loss as sklearn_log_loss

from app.history.policy import PointsScale
from app.models.metrics import auc, brier, calibration_error, ks, log_loss, probability
from app.models.points import points


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_figures_agree_with_the_libraries_with_and_without_ties(decimals):
    random = np.random.default_rng(decimals)
    log_odds = random.normal(-1, 1, 3_000).round(decimals)
    chance = probability(log_odds)
    labels = (random.random(3_000) < chance).astype(np.int8)
    assert auc(labels, chance) == pytest.approx(roc_auc_score(labels, chance))
    assert ks(labels, chance) == pytest.approx(ks_2samp(chance[labels == 1], chance[labels == 0]).statistic)
    assert brier(labels, chance) == pytest.approx(brier_score_loss(labels, chance))
    assert log_loss(labels, log_odds) == pytest.approx(sklearn_log_loss(labels, chance))


@pytest.mark.parametrize("labels", [[], [0, 0, 0], [1, 1, 1]])
def test_a_ranking_is_undefined_without_both_outcomes(labels):
    labels, scores = np.array(labels, np.int8), np.linspace(0, 1, len(labels))
    assert math.isnan(auc(labels, scores))
    assert math.isnan(ks(labels, scores))


def test_calibration_error_weighs_each_band_by_its_size():
    # 75 told 10% of whom 20% went bad, and 25 told 60% of whom 40% did.
    chances = np.repeat([0.1, 0.6], [75, 25])
    labels = np.repeat([1, 0, 1, 0], [15, 60, 10, 15])
    assert calibration_error(labels, chances) == pytest.approx(0.75 * 0.1 + 0.25 * 0.2)


def test_extreme_log_odds_do_not_overflow():
    with np.errstate(over="raise"):
        assert probability(np.array([-1e4, 0, 1e4])).tolist() == [0, 0.5, 1]


def test_600_points_are_odds_of_50_to_1_and_20_more_double_them():
    assert points(-np.log([25, 50, 100, 1]), PointsScale()).tolist() == [580, 600, 620, 487]


def test_a_lender_can_set_the_scale():
    assert points(-np.log([10, 40]), PointsScale(points=500, odds=10, to_double=50)).tolist() == [500, 600]
