"""The start page, and the stylesheet that all pages share."""

from importlib.resources import files

from fastapi import Request, Response

from app.store import scores
from app.store.database import Database, reading
from app.web.pages.readers import ReaderDep
from app.web.pages.rendering import page, page_router
from app.web.service import ServiceDep

router = page_router()

BORROWERS_OFFERED = 15
_SCORES_READ = 100  # some will be of the same borrower
_STYLESHEET = (files("app.web") / "pages/templates/pages.css").read_bytes()


@router.get("/", include_in_schema=False)
async def start(request: Request, service: ServiceDep, reader: ReaderDep) -> Response:
    return page(request, "start.html", scores=await service.blocking(_recently_scored, service.database))


@router.get("/pages.css", include_in_schema=False)
async def stylesheet() -> Response:
    return Response(_STYLESHEET, media_type="text/css", headers={"Cache-Control": "max-age=600"})


def _recently_scored(database: Database) -> list[dict[str, object]]:
    latest: dict[str, dict[str, object]] = {}
    with reading(database.service) as connection:
        for score in scores.recent(connection, _SCORES_READ):
            latest.setdefault(score.borrower_id, score.answer)
    return list(latest.values())[:BORROWERS_OFFERED]
