"""One training run: from a portfolio to a checked bundle, and the evidence on each of its models."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, get_args

from app.errors import TooLittleData
from app.history.book import Book
from app.models.bundle import Bundle
from app.tasks import Tasks, Threads
from training.checks import check_columns
from training.default.fitting import fit as fit_default
from training.fitting import Fitted, Job, Preset
from training.overdue.fit import fit as fit_overdue
from training.samples import Model
from training.trial import Tested, Trial, judge, plan_trial
from training.vectors import made_up_moments

Progress = Callable[[str], None]

_TRAINERS: dict[str, Callable[[Job], Fitted[Any]]] = {"overdue": fit_overdue, "default": fit_default}


class Trained(NamedTuple):
    bundle: Bundle
    models: Mapping[str, Tested]


def train(
    book: Book,
    *,
    preset: Preset = "default",
    seed: int = 0,
    features: int = 42,
    tasks: Tasks | None = None,
    progress: Progress = lambda stage: None,
) -> Trained:
    """Each model that the data allows. `bundle.training["skipped"]` says why any other is missing."""
    if not book.borrower_ids:
        raise TooLittleData("There are no rows to train on. Run `latecast import FOLDER` first.")
    check_columns(book)
    words, skipped = book.histories.words(), {}
    # Both models' samples are checked first, so that a leak stops the run before any slow work.
    trials: list[Trial] = []
    for model in get_args(Model):
        progress(f"{model}: gathering samples")
        try:
            trials.append(plan_trial(book, model, preset, seed))
        except TooLittleData as refusal:
            skipped[model] = str(refusal)

    models: dict[str, Tested] = {}
    while trials:
        trial = trials.pop(0)  # so that its samples are freed before the next model is fitted
        stage = _prefixed(trial.model, progress)
        job = Job(trial.train, trial.derived, book.policy, words, preset, seed, tasks or Threads(), stage, features)
        try:
            fitted = _TRAINERS[trial.model](job)
        except TooLittleData as refusal:
            skipped[trial.model] = str(refusal)
            continue
        stage(f"testing on {len(trial.test):,} samples of other borrowers")
        models[trial.model] = judge(trial, job, fitted)
    if not models:
        reasons = (f"  The {model} model: {skipped[model]}" for model in get_args(Model))
        raise TooLittleData("\n".join(["There is too little data for either model.", *reasons]))

    progress("checking the bundle")
    bundle = Bundle.export(
        models={name: tested.files for name, tested in models.items()},
        policy=book.policy,
        references={name: tested.reference for name, tested in models.items()},
        training={"preset": preset, "seed": seed, "features": features, "skipped": skipped},
        metrics={name: tested.metrics for name, tested in models.items()},
        vectors=made_up_moments(next(iter(models.values())).test.moments, book.policy),
    )
    return Trained(bundle, models)


def _prefixed(model: str, progress: Progress) -> Progress:
    return lambda stage: progress(f"{model}: {stage}")
