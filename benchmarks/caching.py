"""What Redis saves PostgreSQL: each program's CPU time a score, with and without a warm cache.

    python -m benchmarks.caching PORTFOLIO [--trained HOME]

It starts a PostgreSQL and a Redis of its own. Needs wrk.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from app.portfolio.folder import read_portfolio
from app.settings import Settings
from app.store import keys, ledger, registry
from app.store.cache import HistoryCache
from app.store.database import Database, reading, writing
from benchmarks.load import cpu_seconds, free_port, lines, serving
from benchmarks.trained_home import prepare, shuffled_requests
from tests.servers import Postgres, Redis

ROUNDS, SECONDS, CONNECTIONS = 3, 3, 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("portfolio", type=Path)
    parser.add_argument("--trained", type=Path, help="A LATECAST_HOME with this portfolio trained. It is copied.")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        bundle, url = prepare(work / "home", arguments.portfolio, arguments.trained), postgres.new_database()
        database, portfolio = Database.open(Settings(database_url=url)), read_portfolio(arguments.portfolio)
        with writing(database.ledger) as connection:
            ledger.save_policy(connection, portfolio.policy)
            ledger.append(connection, portfolio.rows)
            connection.exec_driver_sql("ANALYZE")
        registry.publish(database, work / "home", bundle.files)
        with writing(database.service) as connection:
            key = keys.create(connection, "benchmark")
        requests = shuffled_requests(arguments.portfolio).to_dicts()
        ids, cache = sorted({request["borrower_id"] for request in requests}), HistoryCache(redis.url)
        with reading(database.ledger) as connection:
            for start in range(0, len(ids), 64):
                cache.read_packed(connection, ids[start : start + 64])
        print(f"Redis holds {redis.client().dbsize():,} of {len(ids):,} histories.")

        targets = {}
        for label, redis_url in (("PostgreSQL", ""), ("PostgreSQL and Redis", redis.url)):
            port, settings = free_port(), {"LATECAST_DATABASE_URL": url, "LATECAST_REDIS_URL": redis_url}
            command = [sys.executable, "-m", "latecast", "serve", "--port", port]
            route = f"http://127.0.0.1:{port}/score", lines(work / "requests", requests)
            targets[label] = stack.enter_context(serving(command, settings, *route, Authorization=f"Bearer {key}"))
        plain, cached = ([answer["overdue_probability"] for answer in one.answers(100)] for one in targets.values())
        assert plain == cached

        runs = defaultdict(list)
        for _ in range(ROUNDS):
            for label, target in targets.items():
                before = np.array([cpu_seconds(server.process.pid) for server in (postgres, redis)])
                run = target.load(CONNECTIONS, SECONDS)
                spent = [cpu_seconds(server.process.pid) for server in (postgres, redis)] - before
                runs[label].append([run.rate, run.cpu, *spent * 1e6 / run.answered])
    print(f"{'':22}{'a second':>10}   CPU µs a score: latecast, PostgreSQL, Redis")
    for label, found in runs.items():
        print(f"{label:22}" + "".join(f"{figure:10,.0f}" for figure in np.median(found, axis=0)))


if __name__ == "__main__":
    main()
