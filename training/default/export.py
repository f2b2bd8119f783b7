"""Writes the default model's files, and checks that every path through them gives XGBoost's own answer."""

from typing import Any

import numpy as np
import orjson
import xgboost

from app.kernels import Floats
from app.models.default import BOOSTER_FILE, SPEC_FILE, DefaultModel, DefaultSpec
from app.models.default_inputs import Aggregates, PatternSet
from app.models.default_trees import trees_of
from app.models.predictor import Files
from training.calibration import Calibration
from training.default.booster import Design, Growth

TOLERANCE = 1e-4  # in log-odds; both sides add in float32
_CHECKED_ROWS = 200


def export(
    growth: Growth,
    design: Design,
    values: Floats,
    calibration: Calibration,
    aggregates: Aggregates,
    patterns: PatternSet,
) -> Files:
    booster = orjson.loads(growth.booster.save_raw("json"))
    _route_missing(booster, design, values)
    rate = float(booster["learner"]["learner_model_param"]["base_score"].strip("[]"))
    intercept = calibration.intercept + calibration.slope * float(np.log(rate / (1 - rate)))
    spec = DefaultSpec(aggregates=aggregates.spec, patterns=patterns.spec, slope=calibration.slope, intercept=intercept)
    files = {SPEC_FILE: spec.model_dump_json().encode(), BOOSTER_FILE: orjson.dumps(booster)}
    _check(files, growth, calibration, values[:_CHECKED_ROWS])
    return files


def _route_missing(booster: dict[str, Any], design: Design, values: Floats) -> None:
    """Where training met no missing value, XGBoost's choice of branch is arbitrary, so choose one that is sound."""
    spotless, ever_missing = design.spotless, np.asarray(np.isnan(values).any(axis=0))
    for tree in trees_of(booster):
        for node, (left, right) in enumerate(zip(tree["left_children"], tree["right_children"], strict=True)):
            column = tree["split_indices"][node]
            if left >= 0 and not np.isnan(spotless[column]):
                tree["default_left"][node] = int(spotless[column] < tree["split_conditions"][node])
            elif left >= 0 and not ever_missing[column]:
                tree["default_left"][node] = int(tree["sum_hessian"][left] >= tree["sum_hessian"][right])


def _check(files: Files, growth: Growth, calibration: Calibration, values: Floats) -> None:
    model = DefaultModel(files)
    holed = np.where(np.random.default_rng(0).random(values.shape) < 0.3, np.float32(np.nan), values)
    stored = xgboost.Booster({"nthread": 1}, model_file=bytearray(files[BOOSTER_FILE]))
    for rows, raw in ((values, growth.log_odds(values)), (holed, stored.inplace_predict(holed, predict_type="margin"))):
        sums = [each.base + sum(part.log_odds for part in each.contributions) for each in model.attribute(rows)]
        for path, found in (("trees", model.predict(rows).log_odds), ("contributions", np.array(sums))):
            gap = np.abs(found - calibration.apply(raw)).max()
            if not gap <= TOLERANCE:
                raise RuntimeError(f"The default model's {path} and XGBoost differ by {gap:.2g} in log-odds.")
