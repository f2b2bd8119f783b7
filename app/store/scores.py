"""Stored scores. Each keeps all that it takes to explain it and to compute it again."""

import os
import struct
import threading
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import orjson
import zstandard
from sqlalchemy import Connection, Row, Select, bindparam, select

from app.errors import LatecastError
from app.kernels import Floats
from app.models.bundle import MODELS
from app.store.bulk import SQLITE_INSERT, driver_cursor, fetch
from app.store.registry import ROLES, Roles
from app.store.service_tables import keys, model_changes, scores, shadow_scores

_TIME_DIGITS = 14
_LENGTHS = struct.Struct(f"<{2 + len(MODELS)}I")
_INPUT = np.dtype("<f4")
_threads = threading.local()  # a compressor serves one thread


class UnknownScore(LatecastError):
    status = 404
    code = "unknown_score"
    title = "There is no such score"

    def __init__(self, detail: str = "This borrower has no stored score with that id.") -> None:
        super().__init__(detail, "score_id")


class AlreadyStored(Exception):
    """Another score has one of these idempotency keys. The transaction is lost."""


class NewScore(NamedTuple):
    """A row of the table."""

    score_id: str
    borrower_id: str
    as_of: int
    caller: str
    model_version: str
    position: int
    overdue_probability: float | None
    default_probability: float | None
    notices: str
    idempotency_key: str | None
    request_hash: bytes | None
    record: bytes


class StoredScore(NamedTuple):
    score_id: str
    borrower_id: str
    scored_at: int
    as_of: int
    caller: str
    model_version: str
    position: int  # the ledger's position when the borrower's rows had last changed
    request: dict[str, Any]  # without its `events`, which are in the ledger
    answer: dict[str, Any]
    inputs: dict[str, Floats]  # by model, one row each


class Earlier(NamedTuple):
    """What an idempotency key was used for."""

    request_hash: bytes | None
    answer: bytes


def id_at(instant: int) -> str:
    """Sorts before the id of every score made from then on, and after all earlier ones."""
    return f"{instant:0{_TIME_DIGITS}x}"


def new_ids(instant: int, count: int) -> list[str]:
    """Ids that sort in the order given, and that no other server makes."""
    prefix = id_at(instant) + os.urandom(6).hex()
    return [f"{prefix}{place:02x}" for place in range(count)]


def record_of(request: bytes, answer: bytes, inputs: Sequence[bytes]) -> bytes:
    """`inputs` are each model's row of float32 in the order of MODELS, empty for a model that the bundle lacks."""
    if (compressor := getattr(_threads, "compressor", None)) is None:
        compressor = _threads.compressor = zstandard.ZstdCompressor(level=-1, write_checksum=True)
    parts = (request, answer, *inputs)
    return compressor.compress(b"".join((_LENGTHS.pack(*map(len, parts)), *parts)))


def add(connection: Connection, new: Sequence[NewScore]) -> None:
    """One statement for all the rows: a statement a row would wait its turn at the GIL for each."""
    dialect, cursor = connection.dialect, driver_cursor(connection)
    try:
        if dialect.name == "postgresql":
            cursor.execute(_insert_arrays(dialect), tuple(map(list, zip(*new, strict=True))))
        else:
            cursor.execute(_insert_rows(len(new)), tuple(chain.from_iterable(new)))
    except dialect.loaded_dbapi.IntegrityError:
        raise AlreadyStored from None


def add_shadows(connection: Connection, new: Sequence[Mapping[str, Any]]) -> None:
    """Keep a challenger's probabilities, but not for scores that have been erased meanwhile."""
    kept = set(connection.scalars(select(scores.c.score_id).where(scores.c.score_id.in_(r["score_id"] for r in new))))
    if kept:
        connection.execute(shadow_scores.insert(), [row for row in new if row["score_id"] in kept])


def standing(connection: Connection, key_ids: Collection[str]) -> tuple[set[str], Roles | None]:
    """Which of these keys are live and, if any is, which bundles serve."""
    found = fetch(connection, _standing(len(key_ids)), **{f"key{n}": key for n, key in enumerate(key_ids)})
    return {row[0] for row in found}, Roles(*found[0][1:]) if found else None


def earlier(connection: Connection, caller: str, idempotency_keys: Collection[str]) -> dict[str, Earlier]:
    rows = connection.execute(_EARLIER, {"caller": caller, "keys": list(idempotency_keys)})
    return {key: Earlier(request_hash, _parts(record)[1]) for key, request_hash, record in rows}


def find(connection: Connection, borrower_id: str, score_id: str | None = None) -> StoredScore | None:
    """One of a borrower's scores: by default the latest."""
    if score_id is None:
        return next(iter(of_borrower(connection, borrower_id, 1)), None)
    row = connection.execute(_BY_ID, {"borrower_id": borrower_id, "score_id": score_id}).first()
    return None if row is None else stored_from(row)


def of_borrower(connection: Connection, borrower_id: str, limit: int | None = None) -> list[StoredScore]:
    """Newest first."""
    return list(map(stored_from, connection.execute(_OF_BORROWER.limit(limit), {"borrower_id": borrower_id})))


def recent(connection: Connection, limit: int) -> list[StoredScore]:
    return list(map(stored_from, connection.execute(_NEWEST.limit(limit))))


_NEWEST = select(scores).order_by(scores.c.score_id.desc())
_OF_BORROWER = _NEWEST.where(scores.c.borrower_id == bindparam("borrower_id"))
_BY_ID = _OF_BORROWER.where(scores.c.score_id == bindparam("score_id"))
_EARLIER = select(*scores.c["idempotency_key", "request_hash", "record"]).where(
    scores.c.caller == bindparam("caller"),
    scores.c.idempotency_key.is_not(None),
    scores.c.idempotency_key.in_(bindparam("keys", expanding=True)),
)
_TARGET = f"scores ({', '.join(NewScore._fields)})"


@cache
def _insert_rows(count: int) -> str:
    return f"{SQLITE_INSERT} {_TARGET} VALUES " + ", ".join([f"({', '.join('?' * len(NewScore._fields))})"] * count)


@cache
def _insert_arrays(dialect: Any) -> str:
    arrays = (f"%b::{scores.c[name].type.compile(dialect)}[]" for name in NewScore._fields)
    return f"INSERT INTO {_TARGET} SELECT * FROM unnest({', '.join(arrays)})"


@cache
def _standing(count: int) -> Select[Any, Any, Any]:
    champion, challenger = (ROLES.with_only_columns(model_changes.c[role]).scalar_subquery() for role in Roles._fields)
    these = keys.c.key_id.in_([bindparam(f"key{n}", "") for n in range(count)])
    return select(keys.c.key_id, champion, challenger).where(these, keys.c.revoked_at.is_(None))


def _parts(record: bytes) -> list[bytes]:
    whole = zstandard.decompress(record)
    return [whole[start:end] for start, end in pairwise(accumulate(_LENGTHS.unpack_from(whole), initial=_LENGTHS.size))]


def stored_from(row: Row[Any]) -> StoredScore:
    request, answer, *inputs = _parts(row.record)
    return StoredScore(
        row.score_id,
        row.borrower_id,
        int(row.score_id[:_TIME_DIGITS], 16),
        row.as_of,
        row.caller,
        row.model_version,
        row.position,
        orjson.loads(request),
        orjson.loads(answer),
        {name: np.frombuffer(raw, _INPUT)[None].copy() for name, raw in zip(MODELS, inputs, strict=True) if raw},
    )
