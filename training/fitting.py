"""What each model's trainer is given, and what it hands back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from app.history.moments import Moments
from app.history.policy import Policy
from app.kernels import Ints
from app.models.predictor import Files
from app.tasks import Tasks

Preset = Literal["default", "paper"]
Findings = TypeVar("Findings")


@dataclass(frozen=True)
class Samples:
    moments: Moments
    labels: Ints  # 1 is the bad outcome

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def borrowers(self) -> Ints:
        """Every split keeps a borrower's samples together."""
        return self.moments.asked["borrower"]

    @property
    def rarer(self) -> int:
        """How many have the rarer outcome."""
        bad = int(self.labels.sum())
        return min(bad, len(self) - bad)

    def take(self, picks: Ints) -> "Samples":
        return Samples(self.moments.take(picks), self.labels[picks])


@dataclass(frozen=True)
class Job:
    """A trainer sees no test borrower. It sets its own validation borrowers aside, and calibrates."""

    samples: Samples
    derived: Samples | None  # more of the same borrowers' samples, from the ledger, with extra bad outcomes
    policy: Policy
    words: Mapping[int, str]  # each word code's text
    preset: Preset
    seed: int
    tasks: Tasks
    progress: Callable[[str], None]
    features: int = 42  # how many derived features to select


@dataclass(frozen=True)
class Fitted(Generic[Findings]):
    files: Files
    findings: Findings  # what the report shows of how the model came about
