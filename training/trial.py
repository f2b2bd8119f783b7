"""One model's trial: which borrowers it may learn from, and how it then does on the others."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from app.history.book import Book
from app.history.calendar import iso_day
from app.history.moments import Moments
from app.kernels import Floats
from app.models.bundle import load_model
from app.models.metrics import probability
from app.models.predictor import Files, Predictor
from app.models.reference import Reference
from training.checks import check_inquiries, check_leaks, check_outcomes
from training.evaluation import Evaluation, evaluate
from training.fitting import Fitted, Job, Preset, Samples
from training.samples import Model, samples_for
from training.splits import Split, at_random, hold_out, out_of_time

LEAST_REFERENCE = 2_000  # samples behind the distributions that drift is measured against
PAPER_TEST_SHARE = 0.1
_BATCH = 512


class Trial(NamedTuple):
    model: Model
    train: Samples
    derived: Samples | None  # of no test borrower, and from no test day
    test: Samples
    from_outcomes: bool  # its labels are the lender's own, and not derived from the ledger
    out_of_time: bool


class Part(NamedTuple):
    """The training or the test samples, counted."""

    samples: int
    borrowers: int
    bad: int
    first_day: str
    last_day: str

    @classmethod
    def of(cls, samples: Samples) -> "Part":
        days = samples.moments.asked["today"]
        borrowers, bad = len(np.unique(samples.borrowers)), int(samples.labels.sum())
        return cls(len(samples), borrowers, bad, iso_day(int(days.min())), iso_day(int(days.max())))


@dataclass(frozen=True)
class Tested:
    """A model, how it came about, and how it did on the test borrowers."""

    files: Files
    findings: Any  # the trainer's own
    from_outcomes: bool
    out_of_time: bool
    parts: Mapping[str, Part]
    test: Samples
    probabilities: Floats  # these two have a row for each test sample
    attention: Floats | None
    evaluation: Evaluation
    reference: Reference

    @property
    def metrics(self) -> dict[str, Any]:
        found = self.evaluation
        estimates = {name: getattr(found, name) for name in ("auc", "ks", "brier", "accuracy", "recall")}
        return {
            "labels": "outcomes" if self.from_outcomes else "ledger",
            "split": "out of time" if self.out_of_time else "random",
            **{name: part._asdict() for name, part in self.parts.items()},
            **{name: _rounded(estimate.value) for name, estimate in estimates.items()},
            "intervals": {name: [_rounded(low), _rounded(high)] for name, (_, low, high) in estimates.items()},
            "calibration_error": _rounded(found.calibration_error),
            "baselines": {baseline.label: _rounded(baseline.auc.value) for baseline in found.baselines},
            "verdicts": [verdict.text for verdict in found.verdicts],
        }


def plan_trial(book: Book, model: Model, preset: Preset, seed: int) -> Trial:
    if model == "default":
        check_inquiries(book.histories.inquiries.records)
    samples, derived = samples_for(book, model, seed)
    check_outcomes(samples)
    check_leaks(samples, book.policy.background, model)
    split = _split(samples, preset, seed)
    test = samples.take(split.test)
    if derived is not None:
        allowed = ~np.isin(derived.borrowers, test.borrowers)
        if split.first_test_day is not None:
            allowed &= derived.moments.asked["today"] < split.first_test_day
        derived = derived.take(np.flatnonzero(allowed)) if allowed.any() else None
    from_outcomes = book.outcomes["overdue" if model == "overdue" else "defaulted"].count() > 0
    return Trial(model, samples.take(split.train), derived, test, from_outcomes, split.first_test_day is not None)


def judge(trial: Trial, job: Job, fitted: Fitted[Any]) -> Tested:
    """What is judged is what will be served: the exported files, through the server's own loader."""
    model = load_model(trial.model, fitted.files, job.policy)
    inputs, probabilities, attention = _score(model, trial.test.moments)
    findings = fitted.findings
    scorecard = findings.scorecard_log_odds if trial.model == "overdue" else findings.scorecard.log_odds
    return Tested(
        files=fitted.files,
        findings=findings,
        from_outcomes=trial.from_outcomes,
        out_of_time=trial.out_of_time,
        parts={"train": Part.of(trial.train), "test": Part.of(trial.test)},
        test=trial.test,
        probabilities=probabilities,
        attention=attention,
        evaluation=evaluate(trial.test, probabilities, scorecard(trial.test.moments), job.seed),
        reference=_reference(model, trial, inputs, probabilities, job.seed),
    )


def _split(samples: Samples, preset: Preset, seed: int) -> Split:
    borrowers, labels = samples.borrowers, samples.labels
    if preset == "paper":
        return Split(*hold_out(borrowers, labels, PAPER_TEST_SHARE, seed), None)
    return out_of_time(borrowers, labels, samples.moments.asked["today"], seed) or at_random(borrowers, labels, seed)


def _score(model: Predictor, moments: Moments) -> tuple[Floats, Floats, Floats | None]:
    inputs = model.inputs(moments)
    batches = [model.predict(inputs[start : start + _BATCH]) for start in range(0, len(inputs), _BATCH)]
    weights = [batch.attention for batch in batches if batch.attention is not None]
    log_odds = np.concatenate([batch.log_odds for batch in batches])
    return inputs, probability(log_odds), np.concatenate(weights) if weights else None


def _reference(model: Predictor, trial: Trial, inputs: Floats, probabilities: Floats, seed: int) -> Reference:
    """Of the test samples, which the model meets as it will meet new ones; training samples make up a shortfall."""
    labels = trial.test.labels
    if (shortfall := LEAST_REFERENCE - len(labels)) > 0:
        more = trial.train.take(np.random.default_rng(seed).permutation(len(trial.train))[:shortfall])
        more_inputs, more_probabilities, _ = _score(model, more.moments)
        inputs, labels = np.concatenate([inputs, more_inputs]), np.concatenate([labels, more.labels])
        probabilities = np.concatenate([probabilities, more_probabilities])
    return Reference.of(inputs, probabilities, float(labels.mean()))


def _rounded(figure: float) -> float | None:
    return None if math.isnan(figure) else round(figure, 4)
