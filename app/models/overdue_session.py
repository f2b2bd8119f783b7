"""Runs the exported network."""

import onnxruntime

from app.kernels import Floats
from app.models.overdue_inputs import Encoded


class Session:
    def __init__(self, network: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it plans anew for every shape, and batches come in hundreds of shapes
        self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])

    def run(self, encoded: Encoded) -> tuple[Floats, Floats]:
        """The log-odds, and each row's attention."""
        feed = {"steps": encoded.steps, "lengths": encoded.lengths, "static": encoded.static}
        log_odds, attention = self._session.run(["log_odds", "attention"], feed)
        return log_odds, attention
