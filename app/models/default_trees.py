"""A booster's trees as plain arrays, and the log-odds that they give. A server needs no XGBoost for them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from app.kernels import Floats, Ints, kernel

_BELOW, _NOT_BELOW, _MISSING = range(3)


def trees_of(booster: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The trees in XGBoost's JSON. A leaf has -1 for its children, and its value in `split_conditions`."""
    trees: list[dict[str, Any]] = booster["learner"]["gradient_booster"]["model"]["trees"]
    return trees


class Trees(NamedTuple):
    """The nodes of all trees. A leaf leads to itself, so that every tree takes `depth` steps, without a branch."""

    roots: Ints
    columns: Ints
    cuts: Floats  # a leaf's is its value
    children: Ints  # a row for each node, and a column for each way that its input can stand to its cut
    depth: int
    slope: float
    intercept: float
    width: int  # of a row of inputs

    @classmethod
    def of(cls, booster: Mapping[str, Any], slope: float, intercept: float, width: int) -> "Trees":
        trees = trees_of(booster)
        left, right, missing_left, columns, cuts = (
            np.array([value for tree in trees for value in tree[key]])
            for key in ("left_children", "right_children", "default_left", "split_indices", "split_conditions")
        )
        sizes = [len(tree["left_children"]) for tree in trees]
        roots, leaf = np.cumsum([0, *sizes[:-1]]), left < 0
        children = np.column_stack([left, right, np.where(missing_left, left, right)]) + roots.repeat(sizes)[:, None]
        children[leaf], columns[leaf] = np.flatnonzero(leaf)[:, None], 0
        if columns.max() >= width:
            raise ValueError(f"the booster reads more than {width} inputs")
        depth, reached = 0, roots
        while not leaf[reached].all():
            depth, reached = depth + 1, children[reached[~leaf[reached]], :_MISSING].ravel()
        roots, columns, children = (numbers.astype(np.uint32) for numbers in (roots, columns, children))
        return cls(roots, columns, cuts.astype(np.float32), children, depth, slope, intercept, width)

    def log_odds(self, inputs: Floats) -> Floats:
        if inputs.shape[1] != self.width:
            raise ValueError(f"{inputs.shape[1]} inputs were given to a booster that reads {self.width}")
        return _log_odds(np.ascontiguousarray(inputs, np.float32), *self[:-1])


@kernel
def _log_odds(
    inputs: Floats, roots: Ints, columns: Ints, cuts: Floats, children: Ints, depth: int, slope: float, intercept: float
) -> Floats:
    log_odds, reached = np.empty(len(inputs), np.float32), roots.copy()
    for row in range(len(inputs)):
        for step in range(depth):  # all trees step together, so that no look-up waits for the one before
            for tree in range(len(roots)):
                node = reached[tree] if step else roots[tree]
                value = inputs[row, columns[node]]
                way = _NOT_BELOW * (value >= cuts[node]) + _MISSING * np.isnan(value)
                reached[tree] = children[node, np.uint32(way)]
        total = 0.0
        for node in reached:
            total += cuts[node]
        log_odds[row] = intercept + slope * total
    return log_odds
