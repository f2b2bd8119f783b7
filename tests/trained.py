"""One small simulated portfolio and its trained bundle, built once and shared by every test process.

The copy on disk is rebuilt when any source file changes. While working on something else, set
LATECAST_TEST_REUSE=1 to take the last one built.
"""

import fcntl
import hashlib
import os
import shutil
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import polars as pl

from app.history.book import Book
from app.models.bundle import Bundle
from training.environment import prepare
from training.simulation import simulate

BORROWERS, SEED = 1_500, 0
ROOT = Path(__file__).parents[1]
CACHE = ROOT / "build" / "trained"
SOURCES = ("app/history", "app/features", "app/models", "app/web/pages/templates", "training")


@dataclass(frozen=True)
class Portfolio:
    folder: Path
    rows: dict
    policy: object

    @cached_property
    def book(self):
        return Book.from_rows(self.rows, self.policy)

    @cached_property
    def bundle(self):
        return Bundle.read(self.folder / "bundle")

    @property
    def report(self):
        return (self.folder / "report.html").read_text(encoding="utf-8")

    def evaluated(self, model):
        """The test samples as rows like `outcomes`, with the `probability` that training's evaluation gave each."""
        return pl.read_parquet(self.folder / f"{model}.parquet")


@cache
def trained():
    rows, policy = simulate(BORROWERS, SEED)
    built = sorted(CACHE.glob("[0-9a-f]*"), key=lambda folder: folder.stat().st_mtime)
    if os.environ.get("LATECAST_TEST_REUSE") and built:
        return Portfolio(built[-1], rows, policy)
    folder = CACHE / _source_hash()
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            _build(folder, Book.from_rows(rows, policy))
            for old in built[:-3]:
                shutil.rmtree(old, ignore_errors=True)
    return Portfolio(folder, rows, policy)


def _source_hash():
    paths = [path for source in SOURCES for path in (ROOT / source).rglob("*") if "__pycache__" not in path.parts]
    contents = (path.read_bytes() for path in sorted([*paths, Path(__file__)]) if path.is_file())
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:16]


def _build(folder, book):
    from training.pipeline import train
    from training.report import render

    prepare()
    run = train(book, seed=SEED)
    draft = CACHE / "unfinished"
    run.bundle.write(draft / "bundle")
    (draft / "report.html").write_text(render(run), encoding="utf-8")
    for name, tested in run.models.items():
        _requests(book, tested).write_parquet(draft / f"{name}.parquet")
    draft.rename(folder)


def _requests(book, tested):
    asked = tested.test.moments.asked
    return pl.DataFrame(
        {
            "borrower_id": [book.borrower_ids[borrower] for borrower in asked["borrower"]],
            "as_of": asked["as_of"].copy(),
            "loan_id": [book.histories.loan_ids(row["borrower"])[row["loan"]] for row in asked],
            "due_date": asked["due_day"].copy(),
            "probability": tested.probabilities,
        }
    )
