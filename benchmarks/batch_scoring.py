"""`latecast score` from start to end, beside ONNX Runtime alone on the same inputs, with equal results checked.

    python -m benchmarks.batch_scoring PORTFOLIO [--trained HOME]

The portfolio's borrowers are copied under new ids until there are 100,000, and their outcomes, shuffled, are the
requests. ONNX Runtime gets their features ready-made, in batches of the size that suits it best.
"""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from app.store import ledger
from app.store.bulk import insert_rows
from app.store.database import writing
from app.store.ledger_tables import histories
from benchmarks.serving_peers.models import Models
from benchmarks.trained_home import (
    latecast,
    onnx_models,
    opened,
    portfolio_parser,
    prepare,
    ready_made,
    shuffled_requests,
)

BORROWERS, ROUNDS, BATCH = 100_000, 5, 128


def multiply(home: Path, portfolio: Path, requests: Path) -> None:
    """Only the packed histories are copied, since scoring reads nothing else."""
    outcomes = shuffled_requests(portfolio).unique("borrower_id", maintain_order=True)
    copies = pl.concat(outcomes.with_columns(copy=pl.lit(n)) for n in range(-(-BORROWERS // len(outcomes))))
    copies = copies.head(BORROWERS).with_columns(copy=pl.format("{}-{}", "copy", "borrower_id"))
    database = opened(home)
    with writing(database.ledger) as connection:
        found = ledger.read_packed(connection, outcomes["borrower_id"].to_list())
        rows = ((copy, found[of][0], *found[of][1]) for copy, of in copies.select("copy", "borrower_id").iter_rows())
        insert_rows(connection, histories, histories.c.keys(), rows)
    database.close()
    copies.with_columns(borrower_id="copy").drop("copy").sample(fraction=1, shuffle=True, seed=0).write_csv(requests)


def timed(run) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    started, cpu = time.perf_counter(), sum(os.times()[:4])
    run()
    return time.perf_counter() - started, sum(os.times()[:4]) - cpu


def main() -> None:
    parser = portfolio_parser(__doc__)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home, requests, scores = (Path(folder) / name for name in ("home", "requests.csv", "scores.csv"))
        bundle = prepare(home, arguments.portfolio, arguments.trained)
        multiply(home, arguments.portfolio, requests)
        features = ready_made(home, bundle, requests)[1]
        models = Models(onnx_models(bundle, Path(folder)))
        feeds = [models.feeds(features[start : start + BATCH]) for start in range(0, len(features), BATCH)]

        def alone(threads: int) -> np.ndarray:
            with ThreadPoolExecutor(threads) as pool:
                return np.concatenate(list(pool.map(lambda feed: models.run(*feed)[0], feeds)))

        cores = len(os.sched_getaffinity(0))
        cases = {
            "latecast score": lambda: latecast(home, "score", requests, "--output", scores),
            "ONNX Runtime, 1 thread": lambda: alone(1),
            f"ONNX Runtime, {cores} threads": lambda: alone(cores),
        }
        rounds = [{label: timed(run) for label, run in cases.items()} for _ in range(ROUNDS)]
        ours = pl.read_csv(scores, columns=["overdue_probability", "default_probability"]).to_numpy()
        np.testing.assert_allclose(ours, alone(cores), atol=1e-5, rtol=0)
    print(f"{'':28}{'seconds':>9}{'CPU s':>9}{'ours / this':>13}")
    medians = {label: np.median([found[label] for found in rounds], axis=0) for label in cases}
    for label, (seconds, cpu) in medians.items():
        print(f"{label:28}{seconds:9.2f}{cpu:9.2f}{medians['latecast score'][0] / seconds:12.2f}x")


if __name__ == "__main__":
    main()
