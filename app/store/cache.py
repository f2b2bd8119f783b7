"""Packed histories in Redis, which only saves the database some reading.

Every read asks the database for the borrower's position, and a cached history is used only if it was made at exactly
that position. Positions are times of arrival and never come twice, so nothing that Redis holds can be mistaken for
a newer history, or for another deployment's.
"""

import hashlib
import struct
import time
import zlib
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from sqlalchemy import Connection

from app import metrics
from app.errors import BadSettings, Unavailable
from app.history.calendar import now
from app.history.packed import CELL, INQUIRY_ROW, INSTALMENT_ROW, PAYMENT_ROW, Packed
from app.logs import log
from app.store import ledger

EXPIRY_SECONDS = 3600
TIMEOUT_SECONDS = 0.1
REST_SECONDS = 5.0  # after a failure, so that a hung Redis costs one time-out and not one a score
LARGEST_BYTES = 2**20

_HEAD = struct.Struct(f"<q{len(Packed._fields)}I")
_LAYOUT = zlib.crc32(repr((Packed._fields, INSTALMENT_ROW, CELL, PAYMENT_ROW, INQUIRY_ROW)).encode())

Found = dict[str, tuple[int, Packed]]


class HistoryCache:
    def __init__(self, url: str) -> None:
        import redis  # a deployment without Redis starts sooner
        from redis.backoff import NoBackoff
        from redis.retry import Retry

        timeouts = {"socket_timeout": TIMEOUT_SECONDS, "socket_connect_timeout": TIMEOUT_SECONDS}
        try:
            self._redis: Any = redis.Redis.from_url(url, retry=Retry(NoBackoff(), 0), **timeouts)
        except ValueError:
            raise BadSettings("LATECAST_REDIS_URL must be like redis://:password@host:6379/0.") from None
        self._failures = (redis.RedisError, OSError)
        self._resting_until = 0.0

    def read_packed(self, connection: Connection, ids: Sequence[str]) -> Found:
        """The same as `ledger.read_packed`."""
        if time.monotonic() < self._resting_until or (entries := self._get(ids)) is None:
            metrics.CACHE.labels("fallback").inc(len(ids))
            return ledger.read_packed(connection, ids)
        held = {borrower_id: entry for borrower_id, entry in zip(ids, entries, strict=True) if entry}
        positions = ledger.read_versions(connection, list(held)) if held else {}
        found = {
            borrower_id: (position, packed)
            for borrower_id, position in positions.items()
            if (packed := _opened(borrower_id, position, held[borrower_id])) is not None
        }
        metrics.CACHE.labels("hit").inc(len(found))
        if missed := [borrower_id for borrower_id in ids if borrower_id not in found]:
            metrics.CACHE.labels("miss").inc(len(missed))
            read = ledger.read_packed(connection, missed)
            self._put(read)
            found |= read
        return found

    def drop(self, borrower_id: str) -> None:
        """Remove all that Redis holds on a borrower."""
        try:
            self._redis.delete(_key(borrower_id))
        except self._failures as error:
            raise Unavailable(f"Redis did not answer. What it holds expires within {EXPIRY_SECONDS} s.") from error

    def close(self) -> None:
        self._redis.close()

    def _get(self, ids: Sequence[str]) -> Any:
        try:
            return self._redis.mget(list(map(_key, ids)))
        except self._failures as error:
            return self._rest(error)

    def _put(self, read: Found) -> None:
        pipeline, moment = self._redis.pipeline(transaction=False), now()
        for borrower_id, (position, packed) in read.items():
            # A position that is ahead of the clock was made by counting, and a restored database could count it again.
            if position <= moment and sum(map(len, packed)) <= LARGEST_BYTES:
                pipeline.set(_key(borrower_id), _sealed(borrower_id, position, packed), ex=EXPIRY_SECONDS)
        try:
            pipeline.execute()
        except self._failures as error:
            self._rest(error)

    def _rest(self, error: Exception) -> None:
        self._resting_until = time.monotonic() + REST_SECONDS
        log("warning", "redis_unavailable", error=type(error).__name__)


def _key(borrower_id: str) -> str:
    return f"latecast:history:{hashlib.sha256(borrower_id.encode()).hexdigest()[:32]}"


def _checksum(borrower_id: str, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(borrower_id.encode(), _LAYOUT)).to_bytes(4, "little")


def _sealed(borrower_id: str, position: int, packed: Packed) -> bytes:
    content = b"".join((_HEAD.pack(position, *map(len, packed)), *packed))
    return content + _checksum(borrower_id, content)


def _opened(borrower_id: str, position: int, entry: bytes) -> Packed | None:
    content = entry[:-4]
    if len(content) < _HEAD.size or entry[-4:] != _checksum(borrower_id, content):
        return None
    made_at, *lengths = _HEAD.unpack_from(content)
    bounds = pairwise(accumulate(lengths, initial=_HEAD.size))
    return Packed._make(content[start:end] for start, end in bounds) if made_at == position else None
