"""Reads the ledger: packed histories for scoring and training, and rows for everything else."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import polars as pl
import sqlalchemy as sa

from app.history.book import Book
from app.history.packed import Packed
from app.history.packing import GROUPS, pack
from app.history.rows import TABLES, Rows
from app.history.versions import as_stored, live, resendable
from app.store.bulk import select_rows
from app.store.frames import select_frame
from app.store.ledger_state import read_state
from app.store.ledger_tables import ROWS, histories

_PACKED = ("borrower_id", "position", *Packed._fields)
_CHUNK_ROWS = 250_000
_PACKED_ROW_BYTES = 80  # roughly
_CHANGED_SINCE = sa.union(
    *(
        sa.select(sa.literal_column(f"'{name}'", sa.Text)).where(
            table.c.borrower_id == sa.bindparam("borrower_id"), table.c.position > sa.bindparam("position")
        )
        for name, table in ROWS.items()
    )
)


def read_packed(connection: sa.Connection, ids: Sequence[str]) -> dict[str, tuple[int, Packed]]:
    """Each known borrower's history, and its version: the position of the last batch that changed it."""
    return {row[0]: (row[1], Packed._make(row[2:])) for row in select_rows(connection, histories, _PACKED, ids)}


def read_versions(connection: sa.Connection, ids: Sequence[str]) -> dict[str, int]:
    return dict(select_rows(connection, histories, _PACKED[:2], ids))


def read_stored(connection: sa.Connection, tables: Iterable[str], ids: Sequence[str]) -> Rows:
    """Every version ever stored for these borrowers. Tables without any are left out."""
    stored = {}
    for name in tables:
        table = TABLES[name]
        schema = {"position": pl.Int64, "version": pl.Int32, **table.schema}
        del schema["row"]
        if (rows := select_frame(connection, name, schema, ids)) is not None:
            stored[name] = as_stored(table, rows)
    return stored


def packed_at(connection: sa.Connection, borrower_id: str, position: int) -> Packed | None:
    """A history as it stood at a position. What has changed since is packed again from its rows."""
    if (found := read_packed(connection, [borrower_id]).get(borrower_id)) is None:
        return None
    version, packed = found
    if version <= position:
        return packed
    later = set(connection.scalars(_CHANGED_SINCE, {"borrower_id": borrower_id, "position": position}))
    groups = [group for group, fields in GROUPS.items() if fields and later.intersection(group)]
    stored = read_stored(connection, chain(*groups), [borrower_id])
    then = {name: rows.filter(pl.col("position") <= position) for name, rows in stored.items()}
    sections = pack({name: live(rows) for name, rows in then.items() if len(rows)}).get(borrower_id, {})
    return packed._replace(**{field: sections.get(field, b"") for group in groups for field in GROUPS[group]})


def read_rows(connection: sa.Connection, table: str, borrower_ids: Sequence[str]) -> pl.DataFrame:
    """Rows that give the same histories when they are sent to an empty ledger, in an order of their own."""
    stored = read_stored(connection, [table], borrower_ids)
    if not stored:
        return pl.DataFrame(schema=TABLES[table].schema)
    return resendable(TABLES[table], live(stored[table]), read_state(connection).policy.timezone)


def borrower_chunks(connection: sa.Connection) -> Iterator[list[str]]:
    """Every borrower's id, in order, in lists whose rows fit in memory."""
    size = sum((sa.func.length(histories.c[section]) for section in Packed._fields), sa.literal(10 * _PACKED_ROW_BYTES))
    sizes = connection.execute(sa.select(histories.c.borrower_id, size).order_by(histories.c.borrower_id)).all()
    chunk: list[str] = []
    filled = 0
    for borrower_id, packed_bytes in sizes:
        chunk.append(borrower_id)
        filled += packed_bytes
        if filled >= _CHUNK_ROWS * _PACKED_ROW_BYTES:
            yield chunk
            chunk, filled = [], 0
    if chunk:
        yield chunk


def read_book(connection: sa.Connection) -> Book:
    packed: dict[str, Packed] = {}
    outcomes: list[pl.DataFrame] = []
    for ids in borrower_chunks(connection):
        packed.update((borrower_id, history) for borrower_id, (_, history) in read_packed(connection, ids).items())
        outcomes.extend(read_stored(connection, ["outcomes"], ids).values())
    return Book.of(read_state(connection).policy, packed, live(pl.concat(outcomes)) if outcomes else None)
