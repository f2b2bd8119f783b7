"""Admits callers: a live key, its scope, and its rate limit. The database decides, so all replicas agree."""

from collections import Counter
from typing import NamedTuple

from app.scoring.lanes import Batcher, Lane
from app.store import keys
from app.store.database import Database, reading, writing
from app.store.keys import Caller, RateLimited, Unauthenticated


class _Claim(NamedTuple):
    column: str
    value: str


class Callers:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lane = Lane("callers", threads=3, room=3, seconds=5)
        self._batcher = Batcher(self._admit_batch, self._lane, size=256, room=1024)
        self._remembered: dict[str, Caller] = {}  # by the key's hash

    async def admit(self, secret: str | None, scope: str | None) -> Caller:
        if not secret:
            raise Unauthenticated("Send a key in the header `Authorization: Bearer KEY`.")
        secret_hash = keys.hash_of(secret)
        try:
            caller = await self._batcher.submit(_Claim("secret_hash", secret_hash))
        except Unauthenticated:
            self._remembered.pop(secret_hash, None)
            raise
        if caller.rate_limit is None:
            self._remembered[secret_hash] = caller
        if scope is not None:
            caller.require(scope)
        return caller

    async def admit_key(self, key_id: str, scope: str) -> Caller:
        caller = await self._batcher.submit(_Claim("key_id", key_id))
        caller.require(scope)
        return caller

    def remembered(self, secret: str | None) -> Caller | None:
        """Who held this key when it was last admitted. It may have been revoked since."""
        return self._remembered.get(keys.hash_of(secret)) if secret else None

    def close(self) -> None:
        self._lane.close()

    def _admit_batch(self, claims: list[_Claim]) -> list[Caller | Exception]:
        with reading(self._database.service) as connection:
            holders = {claim: keys.caller_by(connection, *claim) for claim in set(claims)}
        callers = [holders[claim] for claim in claims]
        allowed, waits = {}, {}
        if limited := Counter(caller.key_id for caller in callers if caller and caller.rate_limit):
            with writing(self._database.service) as connection:
                for key_id in sorted(limited):  # one order of locks on all replicas
                    allowed[key_id], waits[key_id] = keys.spend(connection, key_id, limited[key_id])
        outcomes: list[Caller | Exception] = []
        for caller in callers:
            if caller is None or caller.rate_limit is None:
                outcomes.append(caller or Unauthenticated())
                continue
            allowed[caller.key_id] -= 1
            spent = allowed[caller.key_id] < 0
            outcomes.append(RateLimited(caller.rate_limit, waits[caller.key_id]) if spent else caller)
        return outcomes
