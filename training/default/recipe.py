"""The settings that a preset, the lender's policy and the data leave to one training run."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from app.history.policy import InquirySettings
from training.default.items import learn_months
from training.fitting import Preset, Samples

LEAST_MATCHES = 100  # that a pattern should have, where a support of 1% to 10% can give them


@dataclass(frozen=True)
class Recipe:
    """The defaults are those of Guo and Chen. The benchmarks switch parts off to measure them."""

    months: int = 12
    support: float = 0.1
    default_support: float | None = 0.4
    top_share: float | None = 0.1  # None keeps a budget of the best, and then chooses those that add something
    # A frequency item is a bin of the monthly count, or else that bin and all above it.
    frequency_items: Literal["bins", "at_least"] | None = "bins"
    longest: int = 8  # items in a pattern, unless the budget of work ends sooner
    aggregates: bool = False  # inquiry counts, repayments, terms and background beside the patterns


def recipe_for(preset: Preset, settings: InquirySettings, samples: Samples) -> Recipe:
    recipe = Recipe()
    if preset == "default":
        support = round(float(np.clip(LEAST_MATCHES / len(samples), 0.01, recipe.support)), 3)
        months = learn_months(samples.moments)
        recipe = Recipe(months, support, 4 * support, None, "at_least", longest=5, aggregates=True)
    return replace(recipe, **settings.model_dump(exclude={"groups"}, exclude_none=True))
