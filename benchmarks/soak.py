"""Ten minutes of scores at full load, with an event every second: memory and latency, minute by minute.

    python -m benchmarks.soak PORTFOLIO [--trained HOME] [--database sqlite|postgresql] [--minutes 10]

Needs wrk, and about 5 GB of disk for the stored scores.
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import psutil

from app.portfolio.folder import read_portfolio
from benchmarks.stores import DATABASES, empty_store, fill, scoring
from benchmarks.trained_home import portfolio_parser, prepare, shuffled_requests


def main() -> None:
    parser = portfolio_parser(__doc__)
    parser.add_argument("--database", choices=DATABASES, default="sqlite")
    parser.add_argument("--minutes", type=int, default=10)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        bundle = prepare(work / "trained", arguments.portfolio, arguments.trained)
        portfolio, requests = read_portfolio(arguments.portfolio), shuffled_requests(arguments.portfolio).to_dicts()
        settings = empty_store(stack, work / "home", arguments.database)
        target = stack.enter_context(
            scoring(settings, fill(settings, portfolio.rows, portfolio.policy, bundle), requests)
        )
        client = stack.enter_context(httpx.Client(headers=target.headers, trust_env=False, timeout=30))
        other = stack.enter_context(ThreadPoolExecutor(1))
        print(f"{'minute':>6}{'a second':>10}{'p50 ms':>9}{'p99 ms':>9}{'CPU µs':>9}{'MB':>7}")
        for minute in range(arguments.minutes):
            loading = other.submit(target.load, 32, 60)
            for second in range(60):
                borrower_id = requests[(minute * 60 + second) % len(requests)]["borrower_id"]
                inquiry = {"borrower_id": borrower_id, "date": "2018-01-01", "institution_type": "bank"}
                client.post(target.url.replace("/score", "/events"), json={"inquiries": [inquiry]}).raise_for_status()
                time.sleep(0 if loading.done() else 1)
            run, megabytes = loading.result(), psutil.Process(target.process.pid).memory_info().rss / 1e6
            figures = f"{run.rate:10,.0f}{run.p50:9.2f}{run.p99:9.2f}{run.cpu:9,.0f}{megabytes:7,.0f}"
            print(f"{minute + 1:6}{figures}", flush=True)


if __name__ == "__main__":
    main()
