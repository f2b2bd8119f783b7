"""The flow of a score: read, predict, store, answer. Concurrent requests share each step."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TypeVar

from sqlalchemy import Connection

from app import metrics
from app.errors import Unavailable, UnknownBorrower
from app.models.bundle import Bundle
from app.scoring import intake
from app.scoring.contract import ScoreRequest
from app.scoring.drafts import Ask, Draft, draft
from app.scoring.intake import Checked, Intake
from app.scoring.lanes import Batcher, Lane, ensure_awaited
from app.scoring.live_models import LiveModels
from app.scoring.recording import Recorded, earlier_uses, record, repeated
from app.scoring.shadow import Shadow
from app.store import ledger, scores
from app.store.cache import Found, HistoryCache
from app.store.checkpoints import Checkpoints
from app.store.database import Database, reading, writing
from app.store.keys import Caller
from app.store.ledger import State

BATCH = 64
QUEUE = 1024  # about a quarter of a second's work
TIMEOUT_SECONDS = 5.0
LONG_HISTORY_BYTES = 200_000  # some 2,000 rows

Result = TypeVar("Result")


class _TooLongToShare(Exception):
    """Scoring this history would hold up the rest of its batch."""


class _Superseded(Exception):
    """Another bundle was promoted before these scores could be stored."""


class Scorer:
    def __init__(
        self, database: Database, models: LiveModels, cache: HistoryCache | None, events: Intake, general: Lane
    ) -> None:
        self._database = database
        self._models = models
        self._read_packed = cache.read_packed if cache else ledger.read_packed
        self._events = events
        self._general = general
        self._shadow = Shadow(database)
        self._checkpoints = Checkpoints(database.service)
        # One batch runs at a time. The spare threads take over from one that hangs.
        self._lane = Lane("scores", threads=3, room=3, seconds=TIMEOUT_SECONDS)
        self._batcher = Batcher(self._score_batch, self._lane, size=BATCH, room=QUEUE)

    async def score(
        self,
        caller: Caller,
        request: ScoreRequest,
        idempotency_key: str | None = None,
        request_hash: bytes | None = None,
    ) -> bytes:
        """The answer's JSON, once it is durable."""
        ask = Ask(caller, request) if request.dry_run else Ask(caller, request, idempotency_key, request_hash)
        if request.events:
            checked = await self._general.run(self._check, ask)
            if isinstance(checked, bytes):
                return checked
            if checked.rows and request.dry_run:
                return await self._general.run(self._on_champion, lambda live: self._preview(live, ask, checked))
            if checked.rows:
                return await self._events.lane.run(self._on_champion, lambda live: self._append(live, ask, checked))
        if not request.explain:
            try:
                return await self._batcher.submit(ask)
            except _TooLongToShare:
                pass
        return _only(await self._general.run(self._on_champion, lambda live: self._score(live, [ask], shared=False)))

    async def close(self) -> None:
        self._lane.close()
        await asyncio.to_thread(self._shadow.close)
        await asyncio.to_thread(self._checkpoints.close)

    def _score_batch(self, asks: list[Ask]) -> list[bytes | Exception]:
        try:
            return self._on_champion(lambda live: self._score(live, asks, shared=True))
        except Unavailable:
            raise
        except Exception as error:  # find whose fault it is, and answer the others
            return [error] if len(asks) == 1 else [self._score_batch([ask])[0] for ask in asks]

    def _on_champion(self, attempt: Callable[[Bundle], Result]) -> Result:
        """An attempt stores nothing unless it ends, so one that loses a race is made again."""
        while True:
            ensure_awaited()
            try:
                return attempt(self._models.champion())
            except _Superseded as promotion:
                self._models.wait_for(*promotion.args)

    def _score(self, bundle: Bundle, asks: Sequence[Ask], *, shared: bool) -> list[bytes | Exception]:
        with reading(self._database.ledger) as connection:
            state = ledger.read_state(connection)
            found = self._read_packed(connection, list({ask.request.borrower_id for ask in asks}))
        return self._store(bundle, asks, _drafts(bundle, state, asks, found, shared=shared))

    def _store(self, bundle: Bundle, asks: Sequence[Ask], drafts: list[Draft | Exception]) -> list[bytes | Exception]:
        storing = any(isinstance(one, Draft) and not one.request.dry_run for one in drafts)
        with (writing if storing else reading)(self._database.service) as connection:
            recorded = self._record(connection, bundle, asks, drafts)
        self._stored(bundle, recorded.stored)
        return recorded.outcomes

    def _record(
        self, connection: Connection, bundle: Bundle, asks: Sequence[Ask], drafts: Sequence[Draft | Exception]
    ) -> Recorded:
        live_keys, roles = scores.standing(connection, {ask.caller.key_id for ask in asks})
        if roles and roles.champion and roles.champion != bundle.version and self._models.is_coming(roles.champion):
            raise _Superseded(roles.champion)
        # Each conflict is with a key that another server has just stored, and which the next attempt finds.
        for conflicts_left in reversed(range(1 + sum(ask.idempotency_key is not None for ask in asks))):
            try:
                recorded = record(connection, asks, drafts, live_keys)
                break
            except scores.AlreadyStored:
                if not conflicts_left or connection.dialect.name == "sqlite":  # there, writers take turns
                    raise
                connection.rollback()
                connection.begin()
        ensure_awaited()
        return recorded

    def _check(self, ask: Ask) -> Checked | bytes:
        """The ask's rows or, if it has been answered before, that answer."""
        with reading(self._database.service) as connection:
            earlier = list(earlier_uses(connection, [ask]).values())
        return _only([repeated(ask, *earlier)]) if earlier else intake.check(self._database, ask.request.events or {})

    def _preview(self, bundle: Bundle, ask: Ask, checked: Checked) -> bytes:
        with reading(self._database.ledger) as connection:
            state, packed = ledger.preview(connection, ask.request.borrower_id, checked.rows)
        found = {} if packed is None else {ask.request.borrower_id: (state.position, packed)}
        return _only(self._store(bundle, [ask], _drafts(bundle, state, [ask], found, shared=False)))

    def _append(self, bundle: Bundle, ask: Ask, checked: Checked) -> bytes:
        """Both transactions stay open until nothing can refuse the score. The events, which it needs, commit first."""
        with ExitStack() as later, writing(self._database.ledger) as rows:
            receipt = intake.append(rows, checked)
            found = ledger.read_packed(rows, [ask.request.borrower_id])
            drafts = _drafts(bundle, ledger.read_state(rows), [ask], found, shared=False)
            recorded = self._record(later.enter_context(writing(self._database.service)), bundle, [ask], drafts)
            if not recorded.stored:
                rows.rollback()
        if recorded.stored:
            intake.count(receipt.counts)
            self._stored(bundle, recorded.stored)
        return _only(recorded.outcomes)

    def _stored(self, bundle: Bundle, drafts: Sequence[Draft]) -> None:
        if not drafts:
            return
        self._checkpoints.count(len(drafts))
        metrics.COMMITS.inc()
        metrics.labelled(metrics.SCORES, bundle.version).inc(len(drafts))
        for notice, count in Counter(" ".join([one.row.notices for one in drafts]).split()).items():
            metrics.labelled(metrics.NOTICES, notice).inc(count)
        if (challenger := self._models.challenger) and challenger.version != bundle.version:
            self._shadow.offer(challenger, drafts)


def _drafts(
    bundle: Bundle, state: State, asks: Sequence[Ask], found: Found, *, shared: bool
) -> list[Draft | Exception]:
    refusals: list[Exception | None] = []
    for ask in asks:
        if (history := found.get(ask.request.borrower_id)) is None:
            refusals.append(UnknownBorrower(ask.request.borrower_id))
        else:
            refusals.append(_TooLongToShare() if shared and sum(map(len, history[1])) > LONG_HISTORY_BYTES else None)
    fit = [ask for ask, refusal in zip(asks, refusals, strict=True) if refusal is None]
    drafts = iter(draft(bundle, state, fit, [found[ask.request.borrower_id] for ask in fit]) if fit else ())
    return [refusal or next(drafts) for refusal in refusals]


def _only(outcomes: Sequence[bytes | Exception]) -> bytes:
    (outcome,) = outcomes
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
