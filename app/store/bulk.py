"""Rows in and out through the driver itself, where SQLAlchemy's work on each row or call would cost the most."""

import io
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import chain, islice
from typing import Any

import orjson
import polars as pl
import sqlalchemy as sa

_BATCH = 20_000
_ROWS_A_STATEMENT = 200  # well within SQLite's 32,766 parameters
# A plain INSERT of several rows copies each page that it changes, to be able to undo that statement alone.
SQLITE_INSERT = "INSERT OR ROLLBACK INTO"


def driver_cursor(connection: sa.Connection) -> Any:
    """The driver's own cursor, in the connection's transaction. It skips SQLAlchemy's work on each row."""
    return connection.connection.cursor()


@lru_cache(maxsize=256)
def _compiled(statement: sa.ClauseElement, dialect: sa.Dialect) -> tuple[str, dict[str, Any], list[str] | None]:
    """Its text, its own parameters, and their order if the driver takes them by position."""
    compiled: Any = statement.compile(dialect=dialect)
    return compiled.string, compiled.params, compiled.positiontup


def fetch(connection: sa.Connection, statement: sa.ClauseElement, **values: Any) -> list[Any]:
    """The rows of a statement that is built once, and whose types need no conversion."""
    text, own, order = _compiled(statement, connection.dialect)
    named = own | values
    rows: list[Any] = (
        driver_cursor(connection).execute(text, named if order is None else [named[n] for n in order]).fetchall()
    )
    return rows


def _names(columns: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in columns)


def insert_rows(connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Iterable[Any]) -> None:
    target = f"{table.name} ({_names(columns)})"
    if connection.dialect.name == "sqlite":
        cursor, one, rows = driver_cursor(connection), f"({','.join('?' * len(columns))})", iter(rows)
        while values := list(chain.from_iterable(islice(rows, _ROWS_A_STATEMENT))):
            cursor.execute(f"{SQLITE_INSERT} {target} VALUES {','.join([one] * (len(values) // len(columns)))}", values)
        return
    with driver_cursor(connection).copy(f"COPY {target} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def insert_frame(connection: sa.Connection, table: sa.Table, frame: pl.DataFrame) -> None:
    """Store the frame's columns that the table has."""
    frame = frame[[name for name in frame.columns if name in table.c and frame[name].null_count() < len(frame)]]
    if connection.dialect.name == "sqlite":
        for batch in frame.iter_slices(_BATCH):
            # Python's sqlite3 binds a bool far more slowly than an int.
            columns = (column.cast(pl.Int8) if column.dtype == pl.Boolean else column for column in batch)
            insert_rows(connection, table, frame.columns, zip(*(column.to_list() for column in columns), strict=True))
        return
    text = io.BytesIO()
    frame.write_csv(text, include_header=False, quote_style="non_numeric")
    with driver_cursor(connection).copy(f"COPY {table.name} ({_names(frame.columns)}) FROM STDIN (FORMAT csv)") as copy:
        copy.write(text.getbuffer())


@cache
def _of_borrowers(dialect: str, table: str, columns: tuple[str, ...] | None) -> str:
    # The ids go as one value, so no limit on a statement's parameters applies and one prepared statement serves.
    among = "IN (SELECT value FROM json_each(?))" if dialect == "sqlite" else "= ANY(%s)"
    verb = "DELETE" if columns is None else f"SELECT {_names(columns)}"
    return f"{verb} FROM {table} WHERE borrower_id {among}"


def _run(connection: sa.Connection, table: sa.Table, columns: tuple[str, ...] | None, ids: Sequence[str]) -> Any:
    dialect = connection.dialect.name
    statement = _of_borrowers(dialect, table.name, columns)
    if dialect == "sqlite":
        return driver_cursor(connection).execute(statement, (orjson.dumps(ids).decode(),))
    return driver_cursor(connection).execute(statement, (list(ids),), binary=True)


def select_rows(connection: sa.Connection, table: sa.Table, columns: tuple[str, ...], ids: Sequence[str]) -> list[Any]:
    """These borrowers' rows, as tuples in no particular order."""
    rows: list[Any] = _run(connection, table, columns, ids).fetchall()
    return rows


def delete_rows(connection: sa.Connection, table: sa.Table, ids: Sequence[str]) -> int:
    return int(_run(connection, table, None, ids).rowcount)
