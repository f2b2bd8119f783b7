"""The routes for orchestrators and for Prometheus."""

from fastapi import APIRouter, Request, Response, Security
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel

from app import metrics
from app.errors import Unavailable
from app.scoring.lanes import TimedOut
from app.store.registry import NoModel
from app.web.auth import BEARER, REFUSALS, bearer
from app.web.problems import problems
from app.web.service import ServiceDep

router = APIRouter()


class Alive(BaseModel):
    status: str


class Ready(Alive):
    model_version: str


@router.get("/livez")
async def alive() -> Alive:
    """The process answers."""
    return Alive(status="alive")


@router.get("/readyz", responses=problems(NoModel, Unavailable, TimedOut))
async def ready(service: ServiceDep) -> Ready:
    """A model is loaded and the database answers. Redis does not count."""
    return Ready(status="ready", model_version=await service.readiness())


@router.get(
    "/metrics", dependencies=[Security(BEARER)], response_class=PlainTextResponse, responses=problems(*REFUSALS)
)
async def prometheus_metrics(request: Request, service: ServiceDep) -> Response:
    """The sums over this server's workers, and monitoring's alarms. Any key will do."""
    try:
        await service.callers.admit(bearer(request), None)
    except Unavailable:  # an outage is when metrics are needed most
        if service.callers.remembered(bearer(request)) is None:
            raise
    own, alarms = await service.blocking(metrics.exposition), await service.alarms()
    return Response(own + alarms, media_type=CONTENT_TYPE_PLAIN_0_0_4)
