"""A score's cost with a million borrowers in the store, against ten thousand, interleaved.

    python -m benchmarks.store_size [--database sqlite|postgresql] [--from-disk]

Both stores hold 10,000 simulated borrowers. In the larger, their packed histories, which are all that a score reads
of the ledger, are copied under new ids a hundred times. Requests are for random borrowers of each. Needs wrk.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from app.history.packed import Packed
from app.store.database import Database, writing
from benchmarks.load import Run
from benchmarks.stores import DATABASES, cache_ledger, empty_store, fill, scoring
from tests.trained import trained
from training.simulation import simulate

BORROWERS, REQUESTS, ROUNDS, SECONDS = 10_000, 200_000, 5, 2


def multiply(database: Database, copies: int) -> None:
    sections = ", ".join(("position", *Packed._fields))
    copy = sa.text(
        f"INSERT INTO histories SELECT :prefix || borrower_id, {sections} FROM histories "
        "WHERE borrower_id >= 'B' AND borrower_id < 'C'"
    )
    for number in range(1, copies):
        with writing(database.ledger) as connection:
            connection.execute(copy, {"prefix": f"C{number:02}"})
    with writing(database.ledger) as connection:
        connection.exec_driver_sql("ANALYZE histories")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--database", choices=DATABASES, default="sqlite")
    parser.add_argument("--from-disk", action="store_true", help="Evict SQLite's larger ledger before each run.")
    arguments = parser.parse_args()
    rows, policy = simulate(BORROWERS, seed=1)
    random, ids = np.random.default_rng(0), rows["borrowers"]["borrower_id"].to_list()
    with ExitStack() as stack:
        work, targets = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        for copies in (1, 100):
            settings = empty_store(stack, work / str(copies), arguments.database)
            key = fill(settings, rows, policy, trained().bundle)
            with closing(Database.open(settings)) as database:
                multiply(database, copies)
            asked = zip(random.integers(copies, size=REQUESTS), random.choice(ids, REQUESTS), strict=True)
            requests = [{"borrower_id": f"C{copy:02}{name}" if copy else str(name)} for copy, name in asked]
            targets[copies * BORROWERS] = stack.enter_context(scoring(settings, key, requests))
        os.sync()
        runs = defaultdict(list)
        for _ in range(ROUNDS):
            for connections in (1, 32):
                for size, target in targets.items():
                    random.shuffle(bodies := target.bodies.read_text().splitlines(keepends=True))
                    target.bodies.write_text("".join(bodies))
                    cache_ledger(work / str(size // BORROWERS), held=size == BORROWERS or not arguments.from_disk)
                    runs[connections, size].append(target.load(connections, SECONDS))
    print(f"{'connections':>11}{'borrowers':>11}{'a second':>10}{'p50 ms':>9}{'p99 ms':>9}{'slower':>9}")
    medians = {case: Run(*np.median(found, axis=0)) for case, found in runs.items()}
    for (connections, size), run in medians.items():
        slower = run.p50 / medians[connections, BORROWERS].p50 - 1
        print(f"{connections:11}{size:11,}{run.rate:10,.0f}{run.p50:9.2f}{run.p99:9.2f}{slower:9.0%}")


if __name__ == "__main__":
    main()
