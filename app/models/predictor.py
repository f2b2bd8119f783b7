"""What the service asks of a trained model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from app.features.topics import Topic
from app.history.moments import Moments
from app.kernels import Flags, Floats

Files = Mapping[str, bytes]  # a model's files in the bundle, by name


class Input(NamedTuple):
    """One column of a model's inputs."""

    name: str  # stable across releases
    text: str  # a plain sentence on what it measures
    topic: Topic


class Prediction(NamedTuple):
    log_odds: Floats  # calibrated
    # Row i weighs moment i's last steps, oldest first, then zeros. None for a model without attention.
    attention: Floats | None


class Contribution(NamedTuple):
    name: str
    text: str
    topic: Topic
    log_odds: float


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

    def at_reference(self, inputs: Floats, topic: Topic) -> Floats:
        """The log-odds with one topic's inputs set to the reference that contributions are measured from."""
