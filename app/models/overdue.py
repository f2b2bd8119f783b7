"""The overdue model as it is served: an AD-BiLSTM in ONNX Runtime."""

from collections.abc import Collection, Sequence

import numpy as np
from pydantic import BaseModel

from app.features.sequence import STEPS
from app.history.moments import Moments
from app.history.policy import Policy
from app.kernels import Flags, Floats, Ints
from app.models.overdue_contributions import Contributions
from app.models.overdue_inputs import Encoding, Inputs, Layout, Scales
from app.models.overdue_session import Session
from app.models.predictor import Attribution, Files, Prediction

SPEC_FILE = "overdue.json"
NETWORK_FILE = "overdue.onnx"  # its output is calibrated
_ROWS_AT_ONCE = 128  # larger batches fall out of the processor's cache


class Spec(BaseModel):
    layout: Layout
    scales: Scales
    reference: list[float | None]  # a raw row, which contributions are measured from


class OverduePredictor:
    def __init__(self, files: Files) -> None:
        spec = Spec.model_validate_json(files[SPEC_FILE])
        self._inputs = Inputs(spec.layout)
        self._encode = Encoding(self._inputs, spec.scales)
        self._session = Session(files[NETWORK_FILE])
        self._contributions = Contributions(self._inputs, spec.reference, lambda rows: self.predict(rows).log_odds)
        self.columns = self._inputs.columns

    def inputs(self, moments: Moments) -> Floats:
        return self._inputs.of(moments)

    def unseen(self, moments: Moments) -> Flags:
        return self._inputs.unseen(moments)

    def predict(self, inputs: Floats) -> Prediction:
        rows = np.ascontiguousarray(inputs, np.float32)
        log_odds, attention = np.empty(len(rows), np.float32), np.zeros((len(rows), STEPS), np.float32)
        for part in self._batches(rows):
            log_odds[part], weights = self._session.run(self._encode(rows[part]))
            attention[part, : weights.shape[1]] = weights
        return Prediction(log_odds, attention)

    def _batches(self, rows: Floats) -> Sequence[slice | Ints]:
        if len(rows) <= _ROWS_AT_ONCE:
            return [slice(None)] if len(rows) else []
        # A batch costs as much as if every window in it were its longest.
        order = np.argsort(rows[:, self._inputs.length_column], kind="stable")
        return [order[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE)]

    def attribute(self, inputs: Floats) -> list[Attribution]:
        return self._contributions.attribute(inputs)

    def at_reference(self, inputs: Floats, names: Collection[str]) -> Floats:
        return self._contributions.at_reference(inputs, names)


def load(files: Files, policy: Policy) -> OverduePredictor:
    return OverduePredictor(files)
