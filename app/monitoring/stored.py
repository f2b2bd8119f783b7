"""Reads stored scores in short transactions. A long one would hold up an erasure, and let SQLite's log grow."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
import zstandard

from app.store.database import Database, reading
from app.store.scores import StoredScore, stored_from
from app.store.service_tables import scores

_IDS_AT_ONCE = 2000


def pages(
    database: Database, query: sa.Select[Any], start: str, end: str, size: int
) -> Iterator[Sequence[sa.Row[Any]]]:
    """The query's scores by id, from `start` up to but not including `end`."""
    query = query.where(scores.c.score_id < end).order_by(scores.c.score_id).limit(size)
    following = scores.c.score_id >= start
    while True:
        with reading(database.service) as connection:
            page = connection.execute(query.where(following)).all()
        if page:
            yield page
        if len(page) < size:
            return
        following = scores.c.score_id > page[-1].score_id


def by_ids(database: Database, query: sa.Select[Any], ids: Sequence[str]) -> list[sa.Row[Any]]:
    """Those that have not been deleted. `query` selects a `score_id`."""
    found: list[sa.Row[Any]] = []
    with reading(database.service) as connection:
        for start in range(0, len(ids), _IDS_AT_ONCE):
            these = query.selected_columns.score_id.in_(ids[start : start + _IDS_AT_ONCE])
            found += connection.execute(query.where(these))
    return found


def opened(row: sa.Row[Any]) -> StoredScore | None:
    """None if the record is damaged."""
    try:
        return stored_from(row)
    except (zstandard.ZstdError, struct.error, ValueError, TypeError):
        return None


def read_scores(database: Database, ids: Sequence[str]) -> dict[str, StoredScore]:
    """A damaged one is left out: replay reports it."""
    return {score.score_id: score for row in by_ids(database, sa.select(scores), ids) if (score := opened(row))}
