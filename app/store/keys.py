"""API keys. Only a key's hash is stored: it has 256 random bits, so a plain SHA-256 cannot be guessed back."""

import hashlib
import secrets
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, select

from app import limits
from app.errors import LatecastError
from app.history.calendar import now
from app.store.service_tables import keys

SCOPES = ("score", "ingest", "explain", "admin")
DEFAULT_SCOPES = SCOPES[:3]
MINUTE = 60_000_000
MOST_A_MINUTE = 1_000_000


class Unauthenticated(LatecastError):
    status = 401
    code = "unauthenticated"
    title = "A valid API key is needed"

    def __init__(self, detail: str = "The key is unknown or revoked. Make one with `latecast keys create`.") -> None:
        super().__init__(detail, "Authorization")


class Forbidden(LatecastError):
    status = 403
    code = "forbidden"
    title = "The key lacks a scope"


class RateLimited(LatecastError):
    status = 429
    code = "rate_limited"
    title = "The key is past its rate limit"

    def __init__(self, rate_limit: int, retry_after: int) -> None:
        super().__init__(f"This key may make {rate_limit:,} requests a minute. Try again in {retry_after} s.")
        self.retry_after = retry_after


class Caller(NamedTuple):
    key_id: str
    name: str
    scopes: frozenset[str]
    rate_limit: int | None

    def require(self, scope: str, field: str = "Authorization") -> None:
        if scope not in self.scopes:
            raise Forbidden(f"This needs a key with the scope {scope!r}: `latecast keys create --scope`.", field)


def hash_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def create(
    connection: Connection, name: str, scopes: Collection[str] = DEFAULT_SCOPES, rate_limit: int | None = None
) -> str:
    """A new key for the caller `name`. A caller may hold several, so that one can replace another."""
    if not name.strip() or not name.isprintable() or len(name) > limits.ID_CHARACTERS:
        raise LatecastError(f"A caller's name is 1 to {limits.ID_CHARACTERS} printable characters.")
    if unknown := sorted(set(scopes) - set(SCOPES)):
        raise LatecastError(f"There is no scope {unknown[0]!r}. The scopes are {', '.join(SCOPES)}.")
    if rate_limit is not None and not 1 <= rate_limit <= MOST_A_MINUTE:
        raise LatecastError(f"A rate limit is 1 to {MOST_A_MINUTE:,} requests a minute.")
    key_id = secrets.token_hex(6)
    secret = f"lc_{key_id}_{secrets.token_hex(32)}"
    row = {
        "key_id": key_id,
        "caller": name,
        "secret_hash": hash_of(secret),
        "scopes": " ".join(scope for scope in SCOPES if scope in scopes),
        "rate_limit": rate_limit,
        "rested_at": 0,
        "created_at": now(),
    }
    connection.execute(keys.insert(), row)
    return secret


def listed(connection: Connection) -> Sequence[Row[Any]]:
    shown = keys.c["key_id", "caller", "scopes", "rate_limit", "created_at", "revoked_at"]
    return connection.execute(select(*shown).order_by(keys.c.created_at)).all()


def revoke(connection: Connection, name_or_id: str) -> list[str]:
    """Revoke one key by its id, or all of a caller's by name. Gives the ids of those that were still live."""
    found = [key for key in listed(connection) if name_or_id in (key.key_id, key.caller)]
    if not found:
        raise LatecastError(f"No key has the id or name {name_or_id!r}. See `latecast keys list`.")
    live = [key.key_id for key in found if key.revoked_at is None]
    connection.execute(keys.update().where(keys.c.key_id.in_(live)).values(revoked_at=now()))
    return live


_LIVE = select(*keys.c["key_id", "caller", "scopes", "rate_limit"]).where(keys.c.revoked_at.is_(None))
_BY = {column: _LIVE.where(keys.c[column] == bindparam("value")) for column in ("secret_hash", "key_id")}


def caller_by(connection: Connection, column: str, value: str) -> Caller | None:
    """Who holds the live key with this `secret_hash` or `key_id`."""
    key = connection.execute(_BY[column], {"value": value}).first()
    return None if key is None else Caller(key.key_id, key.caller, frozenset(key.scopes.split()), key.rate_limit)


def spend(connection: Connection, key_id: str, requests: int) -> tuple[int, int]:
    """Count requests against a key's limit: how many may pass, and the seconds until one more may.

    The allowance is a bucket that holds a minute's requests and refills evenly.
    """
    this_key = keys.c.key_id == key_id
    key = connection.execute(select(*keys.c["rate_limit", "rested_at"]).where(this_key).with_for_update()).one()
    moment, cost = now(), MINUTE // key.rate_limit
    rested_at = min(max(key.rested_at, moment), moment + MINUTE)
    passed = min(requests, (moment + MINUTE - rested_at) // cost)
    rested_at += passed * cost
    if passed:
        connection.execute(keys.update().where(this_key).values(rested_at=rested_at))
    return passed, max(1, -((moment + MINUTE - rested_at - cost) // 1_000_000))
