"""What Redis saves PostgreSQL: each program's CPU time a score, with and without a warm cache.

    python -m benchmarks.caching PORTFOLIO [--trained HOME]

It starts a PostgreSQL and a Redis of its own. Needs wrk.
"""

import tempfile
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from app.portfolio.folder import read_portfolio
from app.settings import Settings
from app.store.cache import HistoryCache
from app.store.database import Database, reading
from benchmarks.load import cpu_seconds
from benchmarks.stores import fill, scoring
from benchmarks.trained_home import portfolio_parser, prepare, shuffled_requests
from tests.servers import Postgres, Redis

ROUNDS, SECONDS, CONNECTIONS = 3, 3, 32


def main() -> None:
    parser = portfolio_parser(__doc__)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        bundle = prepare(work / "trained", arguments.portfolio, arguments.trained)
        settings = Settings(home=work / "home", database_url=postgres.new_database(), redis_url=None)
        portfolio = read_portfolio(arguments.portfolio)
        key = fill(settings, portfolio.rows, portfolio.policy, bundle)
        requests = shuffled_requests(arguments.portfolio).to_dicts()
        ids, cache = sorted({request["borrower_id"] for request in requests}), HistoryCache(redis.url)
        with closing(Database.open(settings)) as database, reading(database.ledger) as connection:
            for start in range(0, len(ids), 64):
                cache.read_packed(connection, ids[start : start + 64])
        print(f"Redis holds {redis.client().dbsize():,} of {len(ids):,} histories.")

        targets = {
            label: stack.enter_context(scoring(settings.model_copy(update={"redis_url": url}), key, requests))
            for label, url in (("PostgreSQL", None), ("PostgreSQL and Redis", redis.url))
        }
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
