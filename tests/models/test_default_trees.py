import numpy as np
import orjson
import pytest
import xgboost

from app.models.default_trees import Trees, trees_of


def grown(**settings):
    random = np.random.default_rng(0)
    rows = random.integers(0, 6, (600, 5)).astype(np.float32)
    labels = rows[:, 0] * rows[:, 1] + random.normal(0, 3, len(rows)) > 6
    rows[random.random(rows.shape) < 0.2] = np.nan
    settings |= {"objective": "binary:logistic", "base_score": 0.5, "nthread": 1}
    return xgboost.train(settings, xgboost.DMatrix(rows, labels), 12), rows


@pytest.mark.parametrize("settings", [{"max_depth": 1}, {"max_depth": 7, "gamma": 2}, {"gamma": 1e9}], ids=str)
def test_stumps_lopsided_trees_and_bare_leaves_give_xgboosts_log_odds(settings):
    booster, rows = grown(**settings)
    stored = orjson.loads(booster.save_raw("json"))
    cuts = np.array([cut for tree in trees_of(stored) for cut in tree["split_conditions"]], np.float32)
    rows = np.concatenate([rows, np.random.default_rng(1).choice(cuts, rows.shape)])  # a value at a cut is not below it
    expected = 0.25 + 2 * booster.inplace_predict(rows, predict_type="margin")
    np.testing.assert_allclose(Trees.of(stored, 2.0, 0.25, 5).log_odds(rows), expected, atol=1e-5)


def test_rows_of_another_width_are_refused():
    booster, rows = grown()
    stored = orjson.loads(booster.save_raw("json"))
    with pytest.raises(ValueError, match="4 inputs were given"):
        Trees.of(stored, 1.0, 0.0, 5).log_odds(rows[:, :4])
    with pytest.raises(ValueError, match="more than 1 inputs"):
        Trees.of(stored, 1.0, 0.0, 1)
