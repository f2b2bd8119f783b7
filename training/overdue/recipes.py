"""The settings of each preset."""

from dataclasses import dataclass

from training.fitting import Preset


@dataclass(frozen=True)
class Recipe:
    flags_only: bool  # a step is its overdue flag and nothing else
    units: int  # in each direction of each LSTM layer
    dense: tuple[int, int]
    joint: int  # units of a layer that sees both halves before the output does; 0 for none
    dropout: float
    learning_rate: float
    annealed: bool  # the rate falls to nothing over the run
    batch: int
    epochs: int
    most_samples: int
    taught: float  # the teacher's share in each target; the rest is the outcome. At 0 there is no teacher


RECIPES: dict[Preset, Recipe] = {
    "default": Recipe(
        flags_only=False,
        units=16,
        dense=(96, 48),
        joint=32,
        dropout=0.0,
        learning_rate=0.005,
        annealed=True,
        batch=128,
        epochs=20,
        most_samples=100_000,
        taught=0.8,
    ),
    "paper": Recipe(
        flags_only=True,
        units=50,
        dense=(150, 300),
        joint=0,
        dropout=0.15,
        learning_rate=0.03,
        annealed=False,
        batch=128,
        epochs=20,
        most_samples=50_000,
        taught=0.0,
    ),
}
