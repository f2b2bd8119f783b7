"""Writes the default model's files, and checks that every path through them gives XGBoost's own answer."""

from typing import Any

import numpy as np
import orjson
import xgboost
from onnx import TensorProto, helper

from app.kernels import Floats
from app.models.default import BOOSTER_FILE, ONNX_FILE, SPEC_FILE, DefaultModel, DefaultSpec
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
    files = {
        SPEC_FILE: spec.model_dump_json().encode(),
        BOOSTER_FILE: orjson.dumps(booster),
        ONNX_FILE: _onnx(booster, values.shape[1], spec),
    }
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


def _onnx(booster: dict[str, Any], width: int, spec: DefaultSpec) -> bytes:
    """One tree ensemble that gives the calibrated log-odds."""
    trees = trees_of(booster)

    def joined(key: str) -> Any:
        return np.concatenate([tree[key] for tree in trees])

    sizes = [len(tree["left_children"]) for tree in trees]
    tree_ids, node_ids = np.repeat(np.arange(len(trees)), sizes), np.concatenate([np.arange(size) for size in sizes])
    leaf, cuts = joined("left_children") < 0, joined("split_conditions").astype(np.float64)
    node = helper.make_node(
        "TreeEnsembleRegressor",
        ["inputs"],
        ["log_odds"],
        domain="ai.onnx.ml",
        n_targets=1,
        base_values=[spec.intercept],
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=np.where(leaf, "LEAF", "BRANCH_LT").tolist(),
        nodes_featureids=joined("split_indices").tolist(),
        nodes_values=cuts.tolist(),
        nodes_truenodeids=joined("left_children").clip(0).tolist(),
        nodes_falsenodeids=joined("right_children").clip(0).tolist(),
        nodes_missing_value_tracks_true=joined("default_left").tolist(),
        target_treeids=tree_ids[leaf].tolist(),
        target_nodeids=node_ids[leaf].tolist(),
        target_ids=[0] * int(leaf.sum()),
        target_weights=(spec.slope * cuts[leaf]).tolist(),
    )
    graph = helper.make_graph(
        [node],
        "default",
        [helper.make_tensor_value_info("inputs", TensorProto.FLOAT, [None, width])],
        [helper.make_tensor_value_info("log_odds", TensorProto.FLOAT, [None, 1])],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())


def _check(files: Files, growth: Growth, calibration: Calibration, values: Floats) -> None:
    model = DefaultModel(files)
    holed = np.where(np.random.default_rng(0).random(values.shape) < 0.3, np.float32(np.nan), values)
    stored = xgboost.Booster({"nthread": 1}, model_file=bytearray(files[BOOSTER_FILE]))
    for rows, raw in ((values, growth.log_odds(values)), (holed, stored.inplace_predict(holed, predict_type="margin"))):
        sums = [each.base + sum(part.log_odds for part in each.contributions) for each in model.attribute(rows)]
        for path, found in (("ONNX", model.predict(rows).log_odds), ("contributions", np.array(sums))):
            gap = np.abs(found - calibration.apply(raw)).max()
            if not gap <= TOLERANCE:
                raise RuntimeError(f"The default model's {path} and XGBoost differ by {gap:.2g} in log-odds.")
