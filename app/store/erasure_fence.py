"""Keeps a score that read a history before its erasure from being stored after it.

A transaction that stores scores first asks for the erasures since it read the ledger. An erasure closes the fence
before it deletes scores. So a score either commits first and is deleted, or waits and finds the erasure.
"""

import hashlib
from collections.abc import Iterable

from sqlalchemy import Connection, text

from app.store.bulk import driver_cursor

_SINCE = {
    "sqlite": "SELECT salt, digest FROM erasures WHERE position > ?",
    # The clause takes the table lock that `close` waits for, even when no row matches.
    "postgresql": "SELECT salt, digest FROM erasures WHERE position > %s FOR KEY SHARE",
}


def erased_since(connection: Connection, position: int, borrower_ids: Iterable[str]) -> set[str]:
    """Which of these borrowers were erased after the ledger stood at `position`."""
    erased = driver_cursor(connection).execute(_SINCE[connection.dialect.name], (position,)).fetchall()
    if not erased:
        return set()
    salts, digests = map(set, zip(*erased, strict=True))
    return {one for one in borrower_ids if any(digest_of(salt, one) in digests for salt in salts)}


def close(connection: Connection) -> None:
    """Wait for scores that are being stored, and hold off others. On SQLite, a write transaction already has."""
    if connection.dialect.name == "postgresql":
        connection.execute(text("LOCK TABLE erasures IN EXCLUSIVE MODE"))


def digest_of(salt: str, borrower_id: str) -> str:
    return hashlib.sha256(f"{salt}{borrower_id}".encode()).hexdigest()
