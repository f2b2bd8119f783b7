"""What the service asks of a trained model."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from app.features.topics import Input, Topic
from app.history.moments import Moments
from app.kernels import Flags, Floats

Files = Mapping[str, bytes]  # a model's files in the bundle, by name


class Prediction(NamedTuple):
    log_odds: Floats  # calibrated
    # Row i weighs moment i's last steps, oldest first, then zeros. None for a model without attention.
    attention: Floats | None


class Contribution(NamedTuple):
    name: str
    text: str
    topic: Topic
    log_odds: float
    column: str | None = None  # the lender's own, for background and indicators


class Attribution(NamedTuple):
    """`base` and the contributions add up to the served log-odds."""

    base: float
    contributions: list[Contribution]


class Predictor(Protocol):
    @property
    def columns(self) -> Sequence[Input]:
        """What each column of `inputs` holds."""

    def inputs(self, moments: Moments) -> Floats:
        """A float32 row for each moment: raw values, NaN where missing. A stored score keeps its row."""

    def unseen(self, moments: Moments) -> Flags:
        """Which moments hold a category that this model uses but never met in training."""

    def predict(self, inputs: Floats) -> Prediction: ...

    def attribute(self, inputs: Floats) -> list[Attribution]:
        """One for each row."""

    def at_reference(self, inputs: Floats, names: Collection[str]) -> Floats:
        """The log-odds with the inputs behind the named contributions set to the reference that they start from."""
