"""A portfolio imported and trained, and its requests as the features that its ONNX models read."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

from app.features.sequence import STEPS
from app.history.packed import Histories
from app.history.questions import questions_of
from app.history.recall import recall
from app.models.bundle import Bundle
from app.models.overdue import NETWORK_FILE
from app.portfolio.folder import read_requests
from app.settings import Settings
from app.store import ledger, registry
from app.store.database import Database, reading
from benchmarks.booster_onnx import booster_as_onnx
from benchmarks.stores import variables


def portfolio_parser(doc: str) -> argparse.ArgumentParser:
    """For the arguments that `prepare` takes."""
    parser = argparse.ArgumentParser(description=doc.splitlines()[0])
    parser.add_argument("portfolio", type=Path)
    parser.add_argument("--trained", type=Path, help="A LATECAST_HOME with this portfolio trained. It is copied.")
    return parser


def on_sqlite(home: Path) -> Settings:
    return Settings(home=home, database_url=None, redis_url=None)


def latecast(home: Path, *arguments: object) -> str:
    command = [sys.executable, "-m", "latecast", *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | variables(on_sqlite(home)), check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def opened(home: Path) -> Database:
    return Database.open(on_sqlite(home))


def prepare(home: Path, portfolio: Path, trained: Path | None) -> Bundle:
    """Fill `home`: with a copy of `trained`, which has this portfolio imported and trained, or else from nothing."""
    if trained:
        shutil.copytree(trained, home)
    else:
        latecast(home, "import", portfolio)
        latecast(home, "train")
    database = opened(home)
    with reading(database.service) as connection:
        bundle = registry.load_champion(connection)
    database.close()
    return bundle


def onnx_models(bundle: Bundle, folder: Path) -> Path:
    """Write both models where `serving_peers.models` reads them."""
    (folder / "network.onnx").write_bytes(bundle.files[f"overdue/{NETWORK_FILE}"])
    (folder / "booster.onnx").write_bytes(booster_as_onnx(bundle))
    return folder


def shuffled_requests(portfolio: Path) -> pl.DataFrame:
    outcomes = pl.read_csv(portfolio / "outcomes.csv", infer_schema=False)
    return outcomes.drop("overdue", "defaulted", strict=False).sample(fraction=1, shuffle=True, seed=0)


def ready_made(home: Path, bundle: Bundle, requests: Path) -> tuple[pl.Series, np.ndarray]:
    """Each request's borrower, and its features as `serving_peers.models` takes them."""
    asked, database = read_requests(requests, bundle.policy), opened(home)
    with reading(database.ledger) as connection:
        found = ledger.read_packed(connection, asked["borrower_id"].to_list())
    database.close()
    histories = Histories.of([found[borrower_id][1] for borrower_id in asked["borrower_id"]])
    moments = recall(histories, questions_of(asked, range(len(asked)), histories), bundle.policy)
    overdue, default = bundle.models["overdue"], bundle.models["default"]
    steps, lengths, static = overdue._encode(overdue.inputs(moments))
    steps = np.pad(steps, ((0, STEPS - len(steps)), (0, 0), (0, 0))).transpose(1, 0, 2).reshape(len(asked), -1)
    return asked["borrower_id"], np.column_stack([lengths, steps, static, default.inputs(moments)]).astype(np.float32)
