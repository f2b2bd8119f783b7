"""A bundle's booster as ONNX, which is a peer's fastest way to run it."""

from typing import Any

import numpy as np
import orjson
from onnx import TensorProto, helper

from app.models.bundle import Bundle
from app.models.default import BOOSTER_FILE, SPEC_FILE, DefaultSpec
from app.models.default_trees import trees_of


def booster_as_onnx(bundle: Bundle) -> bytes:
    """One tree ensemble that gives the calibrated log-odds."""
    trees = trees_of(orjson.loads(bundle.files[f"default/{BOOSTER_FILE}"]))
    spec = DefaultSpec.model_validate_json(bundle.files[f"default/{SPEC_FILE}"])
    width = len(bundle.models["default"].columns)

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
