"""Scores that are computed but not yet stored. No I/O."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import orjson

from app.history.calendar import now
from app.history.packed import Histories, Packed
from app.models.bundle import MODELS, Bundle
from app.scoring.answers import answers_to, moments_for
from app.scoring.contract import ScoreRequest, instants_of
from app.scoring.explanation import reasons_for, with_terms
from app.scoring.history import state_now
from app.scoring.prediction import predict
from app.store import scores
from app.store.keys import Caller
from app.store.ledger import State
from app.store.scores import NewScore


class Ask(NamedTuple):
    caller: Caller
    request: ScoreRequest
    idempotency_key: str | None = None
    request_hash: bytes | None = None


class Draft(NamedTuple):
    answer: bytes
    row: NewScore
    request: ScoreRequest
    packed: Packed
    read_at: int  # the ledger's position when the history was read


def draft(bundle: Bundle, state: State, asks: Sequence[Ask], found: Sequence[tuple[int, Packed]]) -> list[Draft]:
    """`found` has each ask's position and history."""
    policy, requests = bundle.policy, [ask.request for ask in asks]
    moment = state_now(state)
    instants = instants_of(requests, policy, moment)
    histories = Histories.of([packed for _, packed in found])
    predicted = predict(bundle, moments_for(requests, instants, histories, policy))
    stale = state.stale_at(instants, policy)
    score_ids = scores.new_ids(now(), len(asks))
    answers = answers_to(requests, score_ids, histories, bundle, predicted, stale)
    if any(request.explain for request in requests):
        words = with_terms(histories.words(), (word for one in requests for word in (one.product, one.lender)))
        reasons = reasons_for(bundle, predicted, words, state.policy.reasons)
        answers = [answer | reasons[n] if requests[n].explain else answer for n, answer in enumerate(answers)]

    inputs = [predicted.inputs.get(name, np.empty((len(asks), 0))).astype("<f4", copy=False) for name in MODELS]
    drafts = []
    for ask, score_id, as_of, answer, (position, packed), *rows in zip(
        asks, score_ids, instants, answers, found, *inputs, strict=True
    ):
        request, text = ask.request, orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)
        row = NewScore(
            score_id,
            request.borrower_id,
            as_of,
            ask.caller.name,
            bundle.version,
            position,
            answer["overdue_probability"],
            answer["default_probability"],
            " ".join(answer["notices"]),
            ask.idempotency_key,
            ask.request_hash,
            scores.record_of(_kept(request), text, [values.tobytes() for values in rows]),
        )
        drafts.append(Draft(text, row, request, packed, state.position))
    return drafts


def _kept(request: ScoreRequest) -> bytes:
    """The fields that were given, but for the events: the ledger has those, and they may be about other borrowers."""
    given = request.__pydantic_fields_set__
    return orjson.dumps({name: value for name, value in vars(request).items() if name in given and name != "events"})


def warm(bundle: Bundle) -> None:
    """Run all of scoring once, so that no caller waits for a kernel to compile."""
    nobody = Caller("", "", frozenset(), None)
    state = State(0, bundle.policy, None, None)
    draft(bundle, state, [Ask(nobody, ScoreRequest(borrower_id="-", explain=True))], [(0, Packed())])
