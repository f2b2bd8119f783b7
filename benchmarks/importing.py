"""`latecast import` and `export` on simulated portfolios, beside a bare `executemany` into the same tables.

    python -m benchmarks.importing SCRATCH_FOLDER [--rows 1000000 --rows 10000000]

The commands run as a user runs them, on SQLite, from start to exit. The bare insert gets the same rows already
checked, converted and in the order of the primary key, as Python tuples; only its `executemany` calls and its
commit are timed. The simulated portfolios stay in the scratch folder, and a later run reuses them.
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import polars as pl

from app.history.rows import Rows
from app.portfolio.folder import read_portfolio
from app.portfolio.writing import write_chunks
from app.settings import Settings
from app.store.database import Database, writing
from training.simulation import simulate

BATCH_BORROWERS = 5_000
BATCH_ROWS = 100_000


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float = 0

    def __str__(self) -> str:
        return f"{self.seconds:7.1f} s, {self.cpu_seconds:7.1f} s of CPU" + f", {self.gigabytes:.2f} GB" * (
            self.gigabytes > 0
        )


def simulated(rows: int) -> Iterator[Rows]:
    seed = 0
    while rows > 0:
        batch, _ = simulate(BATCH_BORROWERS, seed)
        yield {
            name: part.with_columns(borrower_id=f"{seed:03}" + pl.col("borrower_id")) for name, part in batch.items()
        }
        rows -= sum(map(len, batch.values()))
        seed += 1


def write_simulated(folder: Path, rows: int) -> None:
    write_chunks(folder, simulated(rows), simulate(10)[1])


def bare_insert(folder: Path, home: Path) -> tuple[int, Cost]:
    rows = read_portfolio(folder).rows
    seconds = cpu_seconds = 0.0
    with (
        closing(Database.open(Settings(home=home, database_url=None))) as database,
        writing(database.ledger) as connection,
    ):
        driver = connection.connection
        for name, frame in rows.items():
            frame = frame.rename({"row": "line"}).with_columns(position=1, version=1).sort("borrower_id", "line")
            frame = frame[[column.name for column in frame if column.null_count() < len(frame)]].cast(
                {pl.Boolean: pl.Int8}
            )
            statement = f"INSERT INTO {name} ({', '.join(frame.columns)}) VALUES ({', '.join('?' * frame.width)})"
            for batch in frame.iter_slices(BATCH_ROWS):
                tuples = batch.rows()
                start, cpu_start = time.perf_counter(), time.process_time()
                driver.cursor().executemany(statement, tuples)
                seconds, cpu_seconds = (
                    seconds + time.perf_counter() - start,
                    cpu_seconds + time.process_time() - cpu_start,
                )
        start, cpu_start = time.perf_counter(), time.process_time()
    return sum(map(len, rows.values())), Cost(
        seconds + time.perf_counter() - start, cpu_seconds + time.process_time() - cpu_start
    )


def command(home: Path, *arguments: str | Path) -> Cost:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LATECAST_")}
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "latecast", *arguments],
        env=environment | {"LATECAST_HOME": str(home)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"latecast {arguments[0]} failed. Run it by hand with LATECAST_HOME={home} to see why.")
    gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, gigabytes)


def measure(scratch: Path, size: int) -> None:
    folder, work = scratch / f"simulated-{size}", scratch / "importing-stores"
    shutil.rmtree(work, ignore_errors=True)
    # A child's peak memory starts from its parent's, so nothing large is done in this process.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
        if not folder.exists():
            other.submit(write_simulated, folder, size).result()
        rows, bare = other.submit(bare_insert, folder, work / "bare").result()
    print(f"{rows:,} simulated rows\n  executemany   {bare}", flush=True)
    first = command(work / "home", "import", folder)
    print(f"  import        {first}: {first.seconds / bare.seconds:.1f}x the time of executemany", flush=True)
    print(f"  export        {command(work / 'home', 'export', work / 'export')}", flush=True)
    print(f"  import again  {command(work / 'home', 'import', folder)}", flush=True)
    shutil.rmtree(work)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--rows", type=int, action="append")
    arguments = parser.parse_args()
    for size in arguments.rows or (1_000_000, 10_000_000):
        measure(arguments.scratch, size)


if __name__ == "__main__":
    main()
