"""The network in plain NumPy, one sample and one step at a time: what an export is checked against."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, softmax

from app.kernels import Floats


def plain_network(weights: Mapping[str, Floats], steps: Floats, static: Floats) -> tuple[float, Floats]:
    """The log-odds and attention of one sample, whose steps have no padding."""

    def layer(name: str, values: Floats) -> Floats:
        return values.astype(np.float64) @ weights[f"{name}.kernel"] + weights[f"{name}.bias"]

    def lstm(name: str, steps: Floats) -> Floats:
        state = cell = np.zeros(len(weights[f"{name}.bias"]) // 4)
        states = []
        for step in steps:
            admit, keep, candidate, show = np.split(layer(name, np.concatenate([step, state])), 4)
            cell = expit(keep) * cell + expit(admit) * np.tanh(candidate)
            state = expit(show) * np.tanh(cell)
            states.append(state)
        return np.array(states)

    attention, attended = np.zeros(0), np.zeros(len(weights["attention"]))
    if len(steps):
        for name in ("lstm_1", "lstm_2"):
            steps = np.hstack([lstm(f"{name}.forward", steps), lstm(f"{name}.backward", steps[::-1])[::-1]])
        attention = softmax(np.tanh(steps) @ weights["attention"][:, 0])
        attended = np.tanh(attention @ steps)
    joined = np.concatenate([attended, np.maximum(layer("dense_2", np.maximum(layer("dense_1", static), 0)), 0)])
    if "joint.kernel" in weights:
        joined = np.concatenate([joined, np.maximum(layer("joint", joined), 0)])
    return float(layer("output", joined)[0]), attention
