"""Stored scores by month and model version: exact counts, and a sample of bounded size.

The counts are saved and carried forward, so a check reads only the scores that were made since the last one.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel

from app.history.calendar import calendar_of, now
from app.monitoring.feed import lag_days
from app.monitoring.stored import by_ids, pages
from app.store.database import Database, reading, writing
from app.store.ledger import State
from app.store.scores import id_at
from app.store.service_tables import cohorts, monitoring, scores

SAMPLED_BORROWERS = 5000
MONTHS = 24  # enough to see a year of default outcomes, which take a year to mature
# A score's id is made before its commit, on any server's clock. Those that are newer than this are counted afresh.
SETTLING_MICROSECONDS = 120_000_000
_PAGE = 50_000
_COHORT = ("month", "model_version")
_LIGHT = {
    "score_id": pl.String,
    "borrower_id": pl.String,
    "as_of": pl.Int64,
    "model_version": pl.String,
    "notices": pl.String,
}
_QUERY: sa.Select[Any] = sa.select(*(scores.c[name] for name in _LIGHT))

Key = tuple[str, str]


class Tally(BaseModel):
    scores: int = 0
    notices: Counter[str] = Counter()
    latest_as_of: int | None = None
    feed_lag_days: float | None = None  # the longest that a check has seen
    # Each sampled borrower's first and last score of the month. One borrower's many scores are one piece of evidence.
    first: list[str] = []
    last: list[str] = []


class Cohort(NamedTuple):
    month: str
    model_version: str
    tally: Tally


def recent_cohorts(database: Database, state: State, months: int = MONTHS) -> list[Cohort]:
    """Of the latest months that have scores, oldest first. A score is in the month of its `as_of`."""
    moment = now()
    with reading(database.service) as connection:
        counted_until = connection.execute(sa.select(monitoring.c.counted_until)).scalar_one()
        tallies = {
            (row.month, row.model_version): Tally.model_validate_json(row.tally)
            for row in connection.execute(sa.select(cohorts))
        }
    settled = max(counted_until, id_at(moment - SETTLING_MICROSECONDS))
    if changed := _count(database, state, tallies, counted_until, settled):
        _save(database, {key: tallies[key] for key in changed}, counted_until, settled)
    _count(database, state, tallies, settled, "g")  # which sorts after every id

    this_month = calendar_of(state.policy.timezone).iso(moment)[:7]
    shown = sorted({month for month, _ in tallies if month <= this_month})[-months:]
    found = [Cohort(*key, tally) for key, tally in tallies.items() if key[0] in shown]
    return sorted(found, key=lambda cohort: (cohort.month, cohort.tally.latest_as_of, cohort.model_version))


def _count(database: Database, state: State, tallies: dict[Key, Tally], start: str, end: str) -> set[Key]:
    """Add the scores with these ids to the tallies, and give the cohorts that changed."""
    samples: dict[Key, pl.DataFrame] = {}
    for page in pages(database, _QUERY, start, end, _PAGE):
        for key, new in _frame(page, state).partition_by(_COHORT, as_dict=True).items():
            tally = tallies.setdefault(key, Tally())
            tally.scores += len(new)
            for notices, count in new["notices"].value_counts().iter_rows():
                tally.notices.update(dict.fromkeys(notices.split(), count))
            latest = new.select(pl.max("as_of")).item()
            tally.latest_as_of = latest if tally.latest_as_of is None else max(latest, tally.latest_as_of)
            if (lag := lag_days(state, min(latest, now()))) is not None:
                tally.feed_lag_days = max(lag, tally.feed_lag_days or 0)
            if key not in samples:
                samples[key] = _frame(by_ids(database, _QUERY, sorted({*tally.first, *tally.last})), state)
            samples[key] = _sampled(pl.concat([samples[key], new]))
    for key, sample in samples.items():
        tallies[key].first = sample.filter(pl.col("borrower_id").is_first_distinct())["score_id"].to_list()
        tallies[key].last = sample.filter(pl.col("borrower_id").is_last_distinct())["score_id"].to_list()
    return set(samples)


def _frame(rows: Sequence[sa.Row[Any]], state: State) -> pl.DataFrame:
    frame = pl.DataFrame(list(zip(*rows, strict=True)), _LIGHT, orient="col")
    days = calendar_of(state.policy.timezone).day_of(frame["as_of"].to_numpy())
    return frame.with_columns(month=pl.Series(days).cast(pl.Date).dt.strftime("%Y-%m"))


def _sampled(made: pl.DataFrame) -> pl.DataFrame:
    """Borrowers are drawn by a hash of their ids, so the sample is the same however the scores came in."""
    borrower = pl.col("borrower_id")
    drawn = made.filter(borrower.hash(seed=0).rank("dense") <= SAMPLED_BORROWERS)
    return drawn.sort("as_of", "score_id").filter(borrower.is_first_distinct() | borrower.is_last_distinct())


def _save(database: Database, changed: dict[Key, Tally], counted_until: str, settled: str) -> None:
    with writing(database.service) as connection:
        unmoved = monitoring.update().where(monitoring.c.counted_until == counted_until)
        if not connection.execute(unmoved.values(counted_until=settled)).rowcount:
            return  # another check has counted these scores meanwhile
        for (month, version), tally in changed.items():
            connection.execute(cohorts.delete().where(cohorts.c.month == month, cohorts.c.model_version == version))
            connection.execute(
                cohorts.insert().values(month=month, model_version=version, tally=tally.model_dump_json())
            )
