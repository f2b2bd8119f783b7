"""How a model does on borrowers that it never saw, beside the simple rules that it has to beat."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.history.moments import Moments
from app.kernels import Flags, Floats, Ints
from app.models.metrics import auc, auc_of_tally, calibration_error, ks_of_tally
from training.estimates import Estimate, auc_gain, estimate, mean_of, of_ranking
from training.fitting import Samples

LAST_LATE, SCORECARD = "Last repayment late", "Plain scorecard"
_IN_A_SENTENCE = {LAST_LATE: 'the rule "the last repayment was late"', SCORECARD: "the plain scorecard"}
HISTORY_LENGTHS = {
    "No past repayment": (0, 0),
    "1 to 3 past repayments": (1, 3),
    "4 to 12 past repayments": (4, 12),
    "Over 12 past repayments": (13, np.inf),
}
# With fewer of either outcome, an AUC says nothing, and its bootstrap interval is too narrow to show that.
LEAST_OUTCOMES = 10


class Verdict(NamedTuple):
    passed: bool
    text: str


class Baseline(NamedTuple):
    label: str
    scores: Floats
    auc: Estimate
    gain: Estimate  # the model's AUC less this one

    @property
    def verdict(self) -> Verdict:
        rival = f"{_IN_A_SENTENCE[self.label]} (AUC {self.auc.value:.3f})"
        if self.gain.low > 0:
            return Verdict(True, f"It beats {rival}.")
        if self.gain.value > 0:
            return Verdict(False, f"It is not shown to beat {rival}: its lead could be chance.")
        return Verdict(False, f"It does not beat {rival}.")


class Segment(NamedTuple):
    name: str
    samples: int
    bad: int
    predicted: float  # the mean probability
    auc: Estimate | None
    baselines: list[float]  # their AUCs


@dataclass(frozen=True)
class Evaluation:
    auc: Estimate
    ks: Estimate
    brier: Estimate
    accuracy: Estimate  # this and recall take a probability of 0.5 or more as a forecast of the bad outcome
    recall: Estimate
    calibration_error: float
    baselines: list[Baseline]
    segments: list[Segment]

    @property
    def verdicts(self) -> list[Verdict]:
        against_baselines = [baseline.verdict for baseline in self.baselines]
        if self.auc.low > 0.5:
            return against_baselines
        chance = Verdict(False, "The model is no better than chance, as far as this test can tell. Do not lend on it.")
        return [chance, *(verdict for verdict in against_baselines if not verdict.passed)]


def evaluate(test: Samples, probabilities: Floats, scorecard: Floats, seed: int) -> Evaluation:
    labels, borrowers = test.labels, test.borrowers
    rivals = {LAST_LATE: last_days_late(test.moments), SCORECARD: scorecard}
    right = ((probabilities >= 0.5) == labels).astype(np.float64)
    return Evaluation(
        auc=_auc(test, probabilities, seed),
        ks=estimate(of_ranking(ks_of_tally, labels, probabilities), borrowers, seed),
        brier=estimate(mean_of((probabilities - labels) ** 2), borrowers, seed),
        accuracy=estimate(mean_of(right), borrowers, seed),
        recall=estimate(mean_of(right, among=labels.astype(np.float64)), borrowers, seed),
        calibration_error=calibration_error(labels, probabilities),
        baselines=[
            Baseline(name, scores, _auc(test, scores, seed), auc_gain(labels, probabilities, scores, borrowers, seed))
            for name, scores in rivals.items()
        ],
        segments=[
            _segment(name, test, members, probabilities, rivals, seed)
            for name, members in _segments(test.moments).items()
            if members.any()
        ],
    )


def step_counts(moments: Moments) -> Ints:
    """How many repayments of each moment's history were settled or past their deadline."""
    counts: Ints = np.diff(np.searchsorted(np.flatnonzero(moments.instalments["step"]), moments.instalment_offsets))
    return counts


def last_days_late(moments: Moments) -> Floats:
    """By how many days the last repayment was overdue; 0 if it was not, or if there is none."""
    steps = moments.instalments[moments.instalments["step"]]
    days = np.concatenate(([0.0], steps["days_overdue"] * (steps["overdue"] == 1)))
    counts = step_counts(moments)
    return np.where(counts > 0, days[np.cumsum(counts)], 0.0)


def _auc(test: Samples, scores: Floats, seed: int) -> Estimate:
    return estimate(of_ranking(auc_of_tally, test.labels, scores), test.borrowers, seed)


def _segments(moments: Moments) -> dict[str, Flags]:
    behind, steps = moments.asked["days_behind"] > 0, step_counts(moments)
    by_length = {name: (steps >= least) & (steps <= most) for name, (least, most) in HISTORY_LENGTHS.items()}
    return {"Up to date": ~behind, "Already overdue": behind} | by_length


def _segment(
    name: str, test: Samples, members: Flags, probabilities: Floats, rivals: Mapping[str, Floats], seed: int
) -> Segment:
    labels, scores = test.labels[members], probabilities[members]
    bad = int(labels.sum())
    if min(bad, len(labels) - bad) < LEAST_OUTCOMES:
        return Segment(name, len(labels), bad, float(scores.mean()), None, [])
    ranking = estimate(of_ranking(auc_of_tally, labels, scores), test.borrowers[members], seed)
    others = [auc(labels, rival[members]) for rival in rivals.values()]
    return Segment(name, len(labels), bad, float(scores.mean()), ranking, others)
