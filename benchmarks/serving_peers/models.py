"""The bundle's two models as ONNX, on ready-made features. This file runs in the peers' own environments.

A borrower's features travel as one block of float32, the cheapest form for a peer to parse or to fetch: the length
of the history, its steps, the network's static inputs, then the booster's.
"""

import os
from pathlib import Path

import numpy as np
import onnxruntime

STEPS = 15


class Models:
    def __init__(self, folder: Path | None = None) -> None:
        folder = folder or Path(os.environ["MODELS"])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False
        self.network, self.booster = (
            onnxruntime.InferenceSession(folder / f"{name}.onnx", options, ["CPUExecutionProvider"])
            for name in ("network", "booster")
        )
        widths = {one.name: one.shape[-1] for one in self.network.get_inputs()}
        self._static = 1 + STEPS * widths["steps"]
        self._booster = self._static + widths["static"]

    def feeds(self, rows: np.ndarray) -> tuple[dict, dict]:
        lengths = rows[:, 0].astype(np.int32)
        steps = rows[:, 1 : self._static].reshape(len(rows), STEPS, -1)[:, : max(lengths.max(), 1)]
        network = {
            "steps": np.ascontiguousarray(steps.transpose(1, 0, 2)),
            "lengths": lengths,
            "static": np.ascontiguousarray(rows[:, self._static : self._booster]),
        }
        return network, {"inputs": np.ascontiguousarray(rows[:, self._booster :])}

    def run(self, network: dict, booster: dict) -> tuple[np.ndarray, np.ndarray]:
        """Both probabilities for each row, and its attention."""
        overdue, attention = self.network.run(["log_odds", "attention"], network)
        (default,) = self.booster.run(["log_odds"], booster)
        return 1 / (1 + np.exp(-np.column_stack([overdue, default]))), attention

    def score(self, blocks: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
        return self.run(*self.feeds(np.frombuffer(b"".join(blocks), np.float32).reshape(len(blocks), -1)))
