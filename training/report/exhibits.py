"""The report's tables and plots for one model, worked out from its test samples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.features.topics import Input, Topic
from app.history.policy import Policy
from app.kernels import Floats
from app.models.fairness import APPROVED_PERCENT, Treatment, groups_of, treatments
from app.models.points import points
from training.evaluation import step_counts
from training.report import plots
from training.trial import Tested

APPROVAL_RATES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)
LEAST_HISTORIES = 30  # of one length, for a mean of their attention
MOST_IMPORTANCES = 15


class CutOff(NamedTuple):
    probability: float  # the highest that is approved
    points: int
    approval_rate: float
    bad_rate: float  # among the approved
    bad_declined: float  # the share of all bad outcomes
    good_declined: float


class Example(NamedTuple):
    title: str
    probability: float
    plot: str


class Attention(NamedTuple):
    histories: int  # behind the two plots
    length: int
    mean: str
    differences: str
    examples: list[Example]


def curves(tested: Tested) -> dict[str, str]:
    labels, probabilities = tested.test.labels, tested.probabilities
    rivals = {baseline.label: baseline.scores for baseline in tested.evaluation.baselines}
    return {
        "roc": plots.roc(labels, probabilities, rivals),
        "ks": plots.ks(labels, probabilities),
        "calibration": plots.calibration(labels, probabilities),
        "lift": plots.lift(labels, probabilities),
        "approvals": plots.approvals(labels, probabilities, rivals),
    }


def cut_offs(tested: Tested, policy: Policy) -> list[CutOff]:
    bad, probabilities = tested.test.labels == 1, tested.probabilities
    highest = np.unique(np.quantile(probabilities, APPROVAL_RATES, method="inverted_cdf"))
    lowest_points = points(np.log(highest) - np.log1p(-highest), policy.points)
    rows = []
    for probability, score in zip(highest.tolist(), lowest_points.tolist(), strict=True):
        declined = probabilities > probability
        rates = (~declined, bad[~declined], declined[bad], declined[~bad])
        rows.append(CutOff(probability, score, *(float(flags.mean()) for flags in rates)))
    return rows


def audit_cut_off(tested: Tested) -> float:
    return float(np.quantile(tested.probabilities, APPROVED_PERCENT / 100, method="inverted_cdf"))


def audits(tested: Tested, policy: Policy) -> dict[str, list[Treatment]]:
    rows = tested.test.moments.background
    groups = {column: groups_of([row.get(column) for row in rows]) for column in policy.audit}
    cut_off = audit_cut_off(tested)
    return {
        name: treatments(found, tested.probabilities, tested.test.labels, cut_off) for name, found in groups.items()
    }


def attention(tested: Tested) -> Attention | None:
    """Weights sum to 1, so only histories of one length can be averaged: the longest of which there are enough."""
    if tested.attention is None:
        return None
    lengths = np.minimum(step_counts(tested.test.moments), tested.attention.shape[1])
    counts = np.bincount(lengths, minlength=3)[2:]
    if not counts.any():
        return None
    length = 2 + int(np.flatnonzero(counts >= min(LEAST_HISTORIES, counts.max()))[-1])
    alike = np.flatnonzero(lengths == length)
    weights = tested.attention[alike, :length]
    by_risk = np.argsort(tested.probabilities[alike], kind="stable")
    ranks = {"A safe borrower": 0.1, "A middling borrower": 0.5, "A doubtful borrower": 0.8, "A risky borrower": 0.97}
    picks = {int(by_risk[int(rank * len(alike))]): title for title, rank in ranks.items()}
    examples = [_example(tested, title, int(alike[pick]), weights[pick]) for pick, title in picks.items()]
    return Attention(len(alike), length, plots.mean_attention(weights), plots.attention_differences(weights), examples)


def importances(shares: Sequence[tuple[Input, float]]) -> dict[str, list[tuple[str, float]]]:
    """The largest shares of gain, for background columns and for all other inputs apart."""
    background: dict[str, float] = {}
    others = []
    for column, share in shares:
        if column.topic == Topic.BACKGROUND and column.column:
            background[column.column] = background.get(column.column, 0) + share
        elif share > 0:
            others.append((column.text, share))
    groups = {"History and terms": others, "Background": list(background.items())}
    return {name: sorted(rows, key=lambda row: -row[1])[:MOST_IMPORTANCES] for name, rows in groups.items() if rows}


def _example(tested: Tested, title: str, sample: int, weights: Floats) -> Example:
    instalments = tested.test.moments.instalments_of(sample)
    steps = instalments[instalments["step"]][-len(weights) :]
    days_late = (steps["days_overdue"] * (steps["overdue"] == 1)).tolist()
    return Example(title, float(tested.probabilities[sample]), plots.borrower_attention(weights, days_late))
