"""The settings of each preset."""

from dataclasses import dataclass

from training import selection
from training.fitting import Preset

# Derived samples are a poor likeness of stated ones, so they earn a place only with this many times the outcomes.
DERIVED_LEAD = 2


@dataclass(frozen=True)
class Recipe:
    selection: selection.Recipe
    most_samples: int
    taught: bool  # the network learns a teacher's scores; otherwise the outcomes themselves
    flags_only: bool  # a step is its overdue flag and nothing else
    units: int  # in each direction of each LSTM layer
    dense: tuple[int, int]
    joint: int  # units of a layer that sees both halves before the output does; 0 for none
    forget_bias: float  # where each LSTM's forget gate starts
    attention_gain: float  # how many times larger the attention's weights start, and faster they learn
    dropout: float
    learning_rate: float
    annealed: bool  # the rate falls to nothing over a run


RECIPES: dict[Preset, Recipe] = {
    "default": Recipe(
        selection=selection.Recipe(monotone=True, unclear=False),
        most_samples=120_000,
        taught=True,
        flags_only=False,
        units=16,
        dense=(96, 48),
        joint=32,
        # With a long memory every state sums up the whole window, and it hardly matters which one is attended to.
        # With a short one a state describes its own step, and the attention has to do the weighing.
        forget_bias=-2.0,
        attention_gain=5.0,
        dropout=0.0,
        learning_rate=0.008,
        annealed=True,
    ),
    "paper": Recipe(
        selection=selection.PAPER,
        most_samples=40_000,
        taught=False,
        flags_only=True,
        units=50,
        dense=(150, 300),
        joint=0,
        forget_bias=1.0,
        attention_gain=1.0,
        dropout=0.15,
        learning_rate=0.03,
        annealed=False,
    ),
}
