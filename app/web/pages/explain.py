"""`GET /explain`: a stored score's explanation, as JSON for programs and as a page for people."""

from typing import Annotated, Any

import orjson
from fastapi import Query, Request, Response

from app.errors import LatecastError, UnknownBorrower
from app.scoring.contract import Id, ScoreRequest
from app.scoring.explanation import explain_stored
from app.scoring.explanation_schema import Explanation
from app.store import scores
from app.store.database import reading
from app.store.keys import Caller
from app.store.registry import NoModel
from app.store.scores import UnknownScore
from app.web.auth import REFUSALS
from app.web.pages.borrower import SCORES_LISTED, borrower_view
from app.web.pages.readers import ReaderDep
from app.web.pages.rendering import PRIVATE, page, page_router, wants_page
from app.web.paths import BorrowerId
from app.web.problems import problems
from app.web.service import Service, ServiceDep

router = page_router()

ScoreId = Annotated[Id | None, Query(description="One of this borrower's stored scores. Default: the latest.")]
_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {"model": Explanation, "content": {"text/html": {"schema": {"type": "string"}}}},
    **problems(*REFUSALS, LatecastError, UnknownBorrower, UnknownScore, NoModel),
}


@router.get("/explain/{borrower:borrower}", responses=_ANSWERS)
async def explain(
    request: Request, service: ServiceDep, reader: ReaderDep, borrower: BorrowerId, score_id: ScoreId = None
) -> Response:
    """Explain a stored score, with its own model and the ledger as it then stood. One never scored is scored now."""
    return await _explain(request, service, reader, borrower, score_id)


@router.get("/explain", responses=_ANSWERS)
async def explain_by_query(
    request: Request,
    service: ServiceDep,
    reader: ReaderDep,
    borrower_id: Annotated[Id, Query()],
    score_id: ScoreId = None,
) -> Response:
    """The same, for forms and for ids such as `..`, which clients drop from a path."""
    return await _explain(request, service, reader, borrower_id, score_id)


async def _explain(
    request: Request, service: Service, reader: Caller, borrower_id: str, score_id: str | None
) -> Response:
    answer = await service.blocking(_answer, request, service, borrower_id, score_id)
    if answer is None and score_id is None:
        made = orjson.loads(await service.scorer.score(reader, ScoreRequest(borrower_id=borrower_id)))
        answer = await service.blocking(_answer, request, service, borrower_id, made["score_id"])
    if answer is None:
        raise UnknownScore()
    return answer


def _answer(request: Request, service: Service, borrower_id: str, score_id: str | None) -> Response | None:
    as_page = wants_page(request)
    with reading(service.database.service) as connection:
        stored = scores.find(connection, borrower_id, score_id)
        listed = scores.of_borrower(connection, borrower_id, SCORES_LISTED + 1) if as_page else []
    if stored is None:
        return None
    explained = explain_stored(service.database, service.models.bundle(stored.model_version), stored)
    if as_page:
        return page(request, "borrower.html", **borrower_view(explained, listed))
    return Response(orjson.dumps(explained.as_json()), headers=PRIVATE, media_type="application/json")
