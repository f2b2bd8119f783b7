"""Trains on what a deployment has stored, publishes the bundle beside its report, and says how it went."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from app.store import registry
from app.store.database import Database, reading
from app.store.ledger import read_book
from app.tasks import Tasks
from training.estimates import Estimate
from training.fitting import Preset
from training.pipeline import Progress, Trained, train
from training.report import render
from training.trial import Tested


class Run(NamedTuple):
    trained: Trained
    published: registry.Published
    report: Path

    def summary(self) -> str:
        version, skipped = self.published.version, self.trained.bundle.training["skipped"]
        status = "is live" if self.published.live else f"waits for `latecast models promote {version}`"
        lines = [f"Model {version} {status}.", f"  Bundle: {self.published.folder}", f"  Report: {self.report}"]
        for name, why in skipped.items():
            lines += ["", f"No {name} model was built. {why}"]
        for name, tested in self.trained.models.items():
            lines += ["", *_results(name, tested)]
        lines.append("")
        for name, tested in self.trained.models.items():
            found = tested.evaluation
            lines.append(f"{name.capitalize()} model: test AUC {_ranged(found.auc)}, KS {_ranged(found.ks)}")
        return "\n".join(lines)


def train_and_publish(
    database: Database,
    home: Path,
    progress: Progress,
    *,
    preset: Preset = "default",
    seed: int = 0,
    features: int = 42,
    tasks: Tasks | None = None,
    simulated: bool = False,
) -> Run:
    progress("reading the ledger")
    with reading(database.ledger) as connection:
        book = read_book(connection)
    trained = train(book, preset=preset, seed=seed, features=features, tasks=tasks, progress=progress)
    progress("writing the report")
    # The report comes first, so that no model goes live without one.
    report = home.absolute() / "reports" / f"{trained.bundle.version}.html"
    report.parent.mkdir(parents=True, exist_ok=True)
    draft = report.with_suffix(".part")
    draft.write_text(render(trained, simulated=simulated), encoding="utf-8")
    draft.replace(report)
    return Run(trained, registry.publish(database, home, trained.bundle.files), report)


def _results(name: str, tested: Tested) -> Iterator[str]:
    found, test = tested.evaluation, tested.parts["test"]
    split = f"out of time, from {test.first_day}" if tested.out_of_time else "drawn at random"
    yield f"The {name} model was tested on {test.samples:,} samples of other borrowers ({test.bad:,} bad; {split})."
    yield f"  Accuracy {_ranged(found.accuracy)}, recall {_ranged(found.recall)}, at a cut-off of 0.5"
    yield f"  Brier {_ranged(found.brier)}, calibration error {found.calibration_error:.3f}"
    for segment in found.segments:
        ranking = f"AUC {_ranged(segment.auc)}" if segment.auc else "too few outcomes for an AUC"
        yield f"  {segment.name + ':':<25}{segment.samples:>7,} samples, {ranking}"
    yield from (f"  {verdict.text}" for verdict in found.verdicts)


def _ranged(estimate: Estimate) -> str:
    return f"{estimate.value:.3f} ({estimate.low:.3f} to {estimate.high:.3f})"
