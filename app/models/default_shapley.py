"""Each input's Shapley value in a booster's trees.

An input at its reference is an input left unknown: a tree then takes both branches, weighed as the training
samples divided between them. These are TreeSHAP's values, and a server needs no XGBoost for them.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from app.kernels import Flags, Floats, Records, inline, kernel
from app.models.default_trees import trees_of

# What a leaf asks of one input: low <= value < high, and what share of the reference passes.
_CONDITION = np.dtype([("share", "f8"), ("low", "f4"), ("high", "f4"), ("column", "i4"), ("missing", "?")], align=True)
_ANYTHING = (1.0, -np.inf, np.inf, 0, True)


class Leaves(NamedTuple):
    """Every leaf, with the conditions on its path merged by input."""

    values: Floats
    conditions: Records

    @classmethod
    def of(cls, booster: Mapping[str, Any], scale: float) -> "Leaves":
        leaves = [leaf for tree in trees_of(booster) for leaf in _walk(tree, 0, {})]
        depth = max(1, *(len(path) for _, path in leaves))
        conditions = [[*path, *[_ANYTHING] * (depth - len(path))] for _, path in leaves]
        return cls(scale * np.array([value for value, _ in leaves]), np.array(conditions, _CONDITION))

    def total(self, inputs: Floats, unknown: Flags) -> Floats:
        """The sum of the trees for each row, with the flagged columns at their reference."""
        return _totals(inputs, unknown, *self)

    def shapley_values(self, inputs: Floats) -> Floats:
        # A leaf's value is a product, whose Shapley values are integrals of polynomials: Gauss's rule is exact.
        points, weights = _GAUSS[self.conditions.shape[1]]
        return _shapley_values(inputs, *self, points, weights)


_GAUSS = {
    depth: ((points + 1) / 2, weights / 2)
    for depth in range(1, 9)
    for points, weights in [np.polynomial.legendre.leggauss((depth + 1) // 2)]
}


def _walk(tree: Mapping[str, Any], node: int, path: dict[int, Any]) -> Iterator[tuple[float, list[Any]]]:
    left, right, cut = tree["left_children"][node], tree["right_children"][node], tree["split_conditions"][node]
    if left < 0:
        yield cut, list(path.values())
        return
    column, missing_left = tree["split_indices"][node], bool(tree["default_left"][node])
    share, low, high, _, missing = path.get(column, _ANYTHING)
    goes_left = tree["sum_hessian"][left] / (tree["sum_hessian"][left] + tree["sum_hessian"][right])
    below = share * goes_left, low, min(high, cut), column, missing and missing_left
    above = share * (1 - goes_left), max(low, cut), high, column, missing and not missing_left
    yield from _walk(tree, left, path | {column: below})
    yield from _walk(tree, right, path | {column: above})


@inline
def _passes(condition: Any, row: Floats) -> float:
    value = row[condition["column"]]
    below = (value < condition["high"]) | (condition["high"] == np.inf)
    passes: float = 1.0 * (((condition["low"] <= value) & below) | (np.isnan(value) & condition["missing"]))
    return passes


@kernel
def _totals(inputs: Floats, unknown: Flags, values: Floats, conditions: Records) -> Floats:
    totals = np.zeros(len(inputs))
    for row in range(len(inputs)):
        for leaf in range(len(values)):
            value = values[leaf]
            for step in range(conditions.shape[1]):
                condition = conditions[leaf, step]
                value *= condition["share"] if unknown[condition["column"]] else _passes(condition, inputs[row])
            totals[row] += value
    return totals


@kernel
def _shapley_values(inputs: Floats, values: Floats, conditions: Records, points: Floats, weights: Floats) -> Floats:
    out = np.zeros(inputs.shape)
    depth = conditions.shape[1]
    gaps, factors = np.empty(depth), np.empty(depth)
    for row in range(len(inputs)):
        for leaf in range(len(values)):
            for step in range(depth):
                gaps[step] = _passes(conditions[leaf, step], inputs[row]) - conditions[leaf, step]["share"]
            for point in range(len(points)):
                product = values[leaf] * weights[point]
                for step in range(depth):
                    factors[step] = conditions[leaf, step]["share"] + points[point] * gaps[step]
                    product *= factors[step]
                for step in range(depth):
                    out[row, conditions[leaf, step]["column"]] += product * gaps[step] / factors[step]
    return out
