"""Decides, in the transaction that stores them, which drafts stand."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from app.errors import LatecastError, UnknownBorrower
from app.scoring.drafts import Ask, Draft
from app.store import erasure_fence, scores
from app.store.keys import Unauthenticated
from app.store.scores import Earlier


class KeyReused(LatecastError):
    code = "idempotency_key_reused"
    title = "The idempotency key was used for another request"

    def __init__(self) -> None:
        super().__init__("This key came before with another body. Give each new request a new key.", "Idempotency-Key")


class Recorded(NamedTuple):
    outcomes: list[bytes | Exception]  # one for each ask
    stored: list[Draft]


def repeated(ask: Ask, earlier: Earlier) -> bytes | Exception:
    return earlier.answer if earlier.request_hash == ask.request_hash else KeyReused()


def earlier_uses(connection: Connection, asks: Sequence[Ask]) -> dict[tuple[str, str | None], Earlier]:
    """By caller and idempotency key."""
    sent = defaultdict(set)
    for ask in asks:
        if ask.idempotency_key is not None:
            sent[ask.caller.name].add(ask.idempotency_key)
    return {
        (caller, key): earlier
        for caller, idempotency_keys in sent.items()
        for key, earlier in scores.earlier(connection, caller, idempotency_keys).items()
    }


def record(
    connection: Connection, asks: Sequence[Ask], drafts: Sequence[Draft | Exception], live_keys: set[str]
) -> Recorded:
    """Raises `AlreadyStored` if another server stores one of the idempotency keys first."""
    erased = _erased_meanwhile(connection, drafts)
    used = earlier_uses(connection, asks)
    outcomes: list[bytes | Exception] = []
    stored = []
    for ask, draft in zip(asks, drafts, strict=True):
        if ask.caller.key_id not in live_keys:
            outcomes.append(Unauthenticated())
        elif used and (earlier := used.get((ask.caller.name, ask.idempotency_key))):
            outcomes.append(repeated(ask, earlier))
        elif isinstance(draft, Exception):
            outcomes.append(draft)
        elif draft.request.borrower_id in erased:
            outcomes.append(UnknownBorrower(draft.request.borrower_id))
        else:
            outcomes.append(draft.answer)
            if not ask.request.dry_run:
                stored.append(draft)
            if ask.idempotency_key is not None:
                used[ask.caller.name, ask.idempotency_key] = Earlier(ask.request_hash, draft.answer)
    if stored:
        rows = [draft.row for draft in stored]
        if used:  # servers that take the keys' locks in one order cannot deadlock
            rows.sort(key=lambda row: (row.caller, row.idempotency_key or ""))
        scores.add(connection, rows)
    return Recorded(outcomes, stored)


def _erased_meanwhile(connection: Connection, drafts: Sequence[Draft | Exception]) -> set[str]:
    kept = [draft for draft in drafts if isinstance(draft, Draft) and not draft.request.dry_run]
    if not kept:
        return set()
    read_at = min(draft.read_at for draft in kept)
    return erasure_fence.erased_since(connection, read_at, (draft.request.borrower_id for draft in kept))
