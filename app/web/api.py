"""Puts the service together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import cache, partial
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.errors import LatecastError
from app.logs import LogWriter
from app.settings import Settings
from app.web import docs, health, ledger, pages, rights, scoring
from app.web.front import GAVE_UP, Front
from app.web.problems import refusal
from app.web.service import Service


def create_app(settings: Settings) -> Front:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Service]]:
        with closing(LogWriter()):
            service = await asyncio.to_thread(Service, settings)
            try:
                yield {"service": service}
            finally:
                await service.close()

    async def gone(request: Request, error: Exception) -> Response:
        return Response(status_code=GAVE_UP)

    api = FastAPI(
        title="latecast",
        summary="Credit scoring from repayment and credit-inquiry histories.",
        version=version("latecast"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={
            **dict.fromkeys((LatecastError, RequestValidationError, HTTPException, Exception), refusal),
            ClientDisconnect: gone,
        },
        # FastAPI's own telemetry would record paths and exception texts, which hold borrowers' data.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for part in (scoring, ledger, rights, pages, health, docs):
        api.include_router(part.router)
    api.openapi = cache(partial(docs.schema_of, api))  # type: ignore[method-assign]
    return Front(api)
