"""All of `latecast train` at the first paper's size, beside Polars deriving and toad binning its cube and no more.

    python -m benchmarks.paper_size [--preset paper]

The portfolio is simulated. The peers' time is extrapolated from a sample of the features on every borrower, half taken
before our run and half after. Their wall time is taken to be their CPU time shared perfectly among the cores.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.features.cube.layout import Rules
from app.settings import Settings
from app.store import ledger
from app.store.database import Database, writing
from app.tasks import Threads
from benchmarks import derivation
from benchmarks.binning import Features, with_toad
from benchmarks.libraries import Library
from training.simulation import FIRST_PAPER, simulate

SAMPLED_FOR_TOAD = 200


class Cost(NamedTuple):
    wall: float
    cpu: float
    gigabytes: float


def train(borrowers: int, preset: str) -> Cost:
    with tempfile.TemporaryDirectory() as home:
        rows, policy = simulate(borrowers, shape=FIRST_PAPER)
        database = Database.open(Settings(home=Path(home), database_url=None))
        with writing(database.ledger) as connection:
            ledger.save_policy(connection, policy)
            ledger.append(connection, rows)
        database.close()
        del rows
        environment = {name: value for name, value in os.environ.items() if not name.startswith("LATECAST_")}
        command, start = [sys.executable, "-m", "latecast", "train", "--preset", preset], time.perf_counter()
        with subprocess.Popen(command, env=environment | {"LATECAST_HOME": home}) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit("Training failed.")
        return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--borrowers", type=int, default=85_236)
    parser.add_argument("--preset", choices=["default", "paper"], default="default")
    options = parser.parse_args()
    samples, axes = derivation.first_paper(options.borrowers)
    layout, features = Rules.of(axes).lay_out(samples.moments), Features(samples, axes)
    checked = Rules.of(axes).lay_out(samples.moments.take(np.arange(derivation.BATCH)))
    deriving = binning = 0.0
    with Library("Polars") as polars, Library("toad") as toad:
        derivation.load(polars, axes, layout)
        for half in range(2):
            if half:
                ours = train(options.borrowers, options.preset)
            for group in range(half, len(axes.groups), 2):
                # The 14 harder statistics are taken to cost Polars no more each than the six that it derives.
                deriving += derivation.theirs(polars, axes, group, derivation.ours(axes, [checked], group)) * 20 / 6
            values = features.draw(SAMPLED_FOR_TOAD)
            binning += with_toad(toad, values, features.folds.labels, features.bin(values))[0] * axes.size / 2

    cpu, cores = deriving + binning, Threads().count
    print(f"\n{len(samples):,} borrowers, {layout.offsets[-1]:,} past repayments, {cores} cores")
    print(f"  {polars.label} {deriving:.0f} and {toad.label} {binning:.0f} CPU s for {axes.size:,} features")
    print(f"  latecast train: {ours.cpu:.0f} CPU s, {ours.cpu / cpu:.2f} of theirs")
    print(f"  {ours.wall:.0f} s of wall time, {ours.wall * cores / cpu:.2f} of theirs; {ours.gigabytes:.2f} GB at most")


if __name__ == "__main__":
    main()
