"""Borrowers' stored rows as a frame.

Each column comes as one JSON array. That takes far less time than a tuple for each row, and the database builds it
without the GIL.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import orjson
import polars as pl
import sqlalchemy as sa

from app.store.bulk import fetch

_BORROWERS = 250  # at a time, so that an array stays far below the 1 GB that a value may have


def select_frame(
    connection: sa.Connection, table: str, schema: dict[str, Any], ids: Sequence[str]
) -> pl.DataFrame | None:
    """In no particular order. None if there is no row."""
    dialect, ids, frames = connection.dialect.name, sorted(set(ids)), []
    statement = _statement(dialect, table, tuple(schema))
    for start in range(0, len(ids), _BORROWERS):
        some = ids[start : start + _BORROWERS]
        among = orjson.dumps(some).decode() if dialect == "sqlite" else some
        (arrays,) = fetch(connection, statement, among=among)
        if arrays[0] not in (None, "[]"):
            columns = zip(schema.items(), map(orjson.loads, arrays), strict=True)
            frames.append(pl.DataFrame([_column(name, values, dtype) for (name, dtype), values in columns]))
    return pl.concat(frames, rechunk=True) if frames else None


@cache
def _statement(dialect: str, table: str, columns: tuple[str, ...]) -> sa.TextClause:
    if dialect == "sqlite":
        array, among = 'json_group_array("{}")', "IN (SELECT value FROM json_each(:among))"
    else:
        # Without the range, PostgreSQL scans the whole of a table that it has not analysed yet, as after an import.
        # Only the database knows the order of ids in its own encoding.
        end = '(SELECT {}(id COLLATE "C") FROM unnest(CAST(:among AS text[])) id)'.format
        array, among = 'json_agg("{}")::text', f"= ANY(:among) AND borrower_id BETWEEN {end('min')} AND {end('max')}"
    return sa.text(f"SELECT {', '.join(map(array.format, columns))} FROM {table} WHERE borrower_id {among}")


def _column(name: str, values: list[Any], dtype: Any) -> pl.Series:
    # SQLite gives flags as 0 and 1.
    return pl.Series(name, values, pl.Int8).cast(dtype) if dtype == pl.Boolean else pl.Series(name, values, dtype)
