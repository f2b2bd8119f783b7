"""Prometheus metrics. Only counters and histograms are kept, because those add up across workers."""

import os
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

_OWN = CollectorRegistry()
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

REQUESTS = Counter("latecast_requests", "Requests answered.", ["method", "route", "status"], registry=_OWN)
LATENCY = Histogram("latecast_request_seconds", "Time to answer.", ["method", "route"], buckets=_SECONDS, registry=_OWN)
SCORES = Counter("latecast_scores", "Scores stored.", ["model_version"], registry=_OWN)
COMMITS = Counter("latecast_score_commits", "Commits that stored scores.", registry=_OWN)
NOTICES = Counter("latecast_notices", "Notices on stored scores.", ["notice"], registry=_OWN)
ROWS = Counter("latecast_event_rows", "Rows sent as events.", ["table", "result"], registry=_OWN)
CACHE = Counter("latecast_cache_reads", "Histories sought in Redis: hit, miss or fallback.", ["result"], registry=_OWN)
SHADOWS = Counter("latecast_shadow_scores", "A challenger's scores: stored or dropped.", ["result"], registry=_OWN)
REFUSED_BUNDLES = Counter("latecast_refused_bundles", "Times that a promoted bundle failed to load.", registry=_OWN)
DROPPED_LOGS = Counter("latecast_dropped_log_lines", "Log lines that standard error did not take.", registry=_OWN)


@cache
def labelled(metric: Any, *labels: str | int) -> Any:
    """`metric.labels`, without the checks and the lock that every request would pay for."""
    return metric.labels(*labels)


def exposition() -> bytes:
    """The sum over all workers of this server."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(_OWN)
    workers = CollectorRegistry()
    MultiProcessCollector(workers)  # type: ignore[no-untyped-call]
    return generate_latest(workers)
