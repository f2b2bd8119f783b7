"""POST /score."""

import hashlib
import json
from typing import Any

from fastapi import APIRouter, Request, Security
from pydantic import ValidationError

from app import limits
from app.errors import AmbiguousResend, BadRows, LatecastError, TooLarge, UnknownBorrower
from app.scoring.contract import Score, ScoreRequest
from app.scoring.explanation_schema import Reasons
from app.scoring.recording import KeyReused
from app.store.keys import Caller, Forbidden, Unauthenticated
from app.store.registry import NoModel
from app.web.auth import BEARER, REFUSALS, bearer, header
from app.web.bodies import BadJson, read_object
from app.web.examples import SCORES
from app.web.problems import BadFields, problems
from app.web.service import Service, service_of

router = APIRouter()
_validate = ScoreRequest.__pydantic_validator__.validate_python


class ScoreWithReasons(Reasons, Score):
    """The answer to `"explain": true`."""


# `Front` calls this function itself, past FastAPI's routing and injection, so it takes nothing but the request.
# It gives the answer's JSON.
@router.post(
    "/score",
    response_model=Score | ScoreWithReasons,
    dependencies=[Security(BEARER)],
    responses=problems(
        *REFUSALS, BadJson, LatecastError, BadRows, AmbiguousResend, TooLarge, UnknownBorrower, KeyReused, NoModel
    ),
    openapi_extra={
        "parameters": [
            {
                "name": "Idempotency-Key",
                "in": "header",
                "description": "The same request with the same key gets the stored answer, and stores nothing more.",
                "schema": {"type": "string", "minLength": 1, "maxLength": limits.ID_CHARACTERS},
            }
        ],
        "requestBody": {
            "required": True,
            "content": {
                "application/json": {"schema": {"$ref": "#/components/schemas/ScoreRequest"}, "examples": SCORES}
            },
        },
    },
)
async def score(request: Request) -> bytes:
    """Score one borrower on what was known at `as_of`. The score is stored before it is answered. Scope: `score`."""
    service, secret = service_of(request), bearer(request)
    if (caller := service.callers.remembered(secret)) is None:
        return await _score(request, service, await service.callers.admit(secret, None))
    try:
        return await _score(request, service, caller, unconfirmed=secret)
    except LatecastError as error:
        if isinstance(error, Unauthenticated | Forbidden | BadJson | BadFields):
            await service.callers.admit(secret, None)  # a revoked key hears only that
        raise


async def _score(request: Request, service: Service, caller: Caller, unconfirmed: str | None = None) -> bytes:
    request.scope["caller"] = caller.name
    caller.require("score")
    body = await read_object(request)
    try:
        asked = _validate(body)
    except ValidationError as error:
        raise BadFields(error.errors(include_input=False), ScoreRequest.model_fields) from None
    if asked.explain:
        caller.require("explain", "explain")
    if asked.events:
        caller.require("ingest", "events")
        if unconfirmed:  # checking the rows tells of the ledger, before the score's own transaction checks the key
            await service.callers.admit(unconfirmed, None)
    key = header(request, b"idempotency-key")
    if key is None:
        return await service.scorer.score(caller, asked)
    if not 1 <= len(key) <= limits.ID_CHARACTERS:
        raise LatecastError(f"An Idempotency-Key is 1 to {limits.ID_CHARACTERS} characters.", "Idempotency-Key")
    request_hash = await service.blocking(_hash, body) if asked.events else _hash(body)
    return await service.scorer.score(caller, asked, key, request_hash)


def _hash(body: dict[str, Any]) -> bytes:
    """The same whatever the spacing and the order of fields."""
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).digest()[:16]
