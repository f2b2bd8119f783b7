"""The latest report, kept in the database so that every server shows the same and none computes it to answer."""

from collections.abc import Iterator

import orjson
import sqlalchemy as sa
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from app.history.calendar import now
from app.models.bundle import MODELS
from app.monitoring.report import Kind, Report
from app.store.database import Database, reading, writing
from app.store.service_tables import monitoring

_HELP = {
    "alarm": "1 while this monitoring alarm stands.",
    "monitor_score_psi": "The PSI of the live version's latest month, against training.",
    "monitor_feed_lag_days": "The age of the ledger's latest payment or status, at the latest check.",
    "monitor_checked_timestamp_seconds": "When the stored scores were last checked.",
}


def post(database: Database, report: Report) -> None:
    moment, raised = now(), {(alarm.kind, alarm.model) for alarm in report.alarms}
    possible = [(kind, model) for kind in Kind for model in ([None] if kind is Kind.STALE_FEED else MODELS)]
    live = [month for month in report.months if month.model_version == report.live_version]
    psis = {model: one.drift.psi for month in live[-1:] for model, one in month.models.items()}
    headline = {
        "alarm": [({"kind": kind, "model": model or ""}, int((kind, model) in raised)) for kind, model in possible],
        "monitor_score_psi": [({"model": model}, psi) for model, psi in psis.items() if psi is not None],
        "monitor_feed_lag_days": [] if report.feed_lag_days is None else [({}, report.feed_lag_days)],
        "monitor_checked_timestamp_seconds": [({}, moment // 1_000_000)],
    }
    posted = {"headline": orjson.dumps(headline).decode(), "report": report.model_dump_json()}
    with writing(database.service) as connection:
        connection.execute(monitoring.update().values(checked_at=moment, **posted))


def posted_report(database: Database) -> tuple[int, str | None]:
    """When it was posted, and its JSON."""
    with reading(database.service) as connection:
        checked_at, report = connection.execute(sa.select(monitoring.c.checked_at, monitoring.c.report)).one()
    return checked_at, report


def claim(database: Database, unless_within_seconds: float) -> bool:
    """Whether it falls to this server to check now. Of several that ask together, one is told yes."""
    moment = now()
    unclaimed = ~monitoring.c.claimed_at.between(moment - int(unless_within_seconds * 1e6), moment + 60_000_000)
    with writing(database.service) as connection:
        return bool(connection.execute(monitoring.update().where(unclaimed).values(claimed_at=moment)).rowcount)


def exposition(database: Database) -> bytes:
    with reading(database.service) as connection:
        headline = connection.scalar(sa.select(monitoring.c.headline))

    class Gauges:
        def collect(self) -> Iterator[Metric]:
            for name, samples in orjson.loads(headline or "{}").items():
                family = GaugeMetricFamily(f"latecast_{name}", _HELP[name])
                for labels, value in samples:
                    family.add_sample(family.name, labels, value)
                yield family

    return generate_latest(Gauges())
