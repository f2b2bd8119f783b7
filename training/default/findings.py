"""What the report shows of how the default model came about."""

from dataclasses import dataclass
from typing import NamedTuple

from app.features.topics import Input
from training.default.scorecard import PlainScorecard


class PatternFinding(NamedTuple):
    name: str
    text: str
    support: float  # the share of all training samples that match
    default_support: float  # the share of the defaulted ones
    default_rate: float  # among those that match
    chi_square: float
    importance: float  # its share of the booster's gain


@dataclass(frozen=True)
class Findings:
    patterns: list[PatternFinding]  # by falling importance
    importances: list[tuple[Input, float]]  # every input's share of the gain, the largest first
    months: int
    support: float
    default_support: float | None
    length_cap: int  # the most items that a pattern could have
    mined: int  # frequent patterns that the search met
    trees: int
    scorecard: PlainScorecard
