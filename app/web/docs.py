"""The API's schema, and Swagger UI from this server's own files."""

from importlib.resources import files
from typing import Any

from fastapi import APIRouter, FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.openapi.utils import get_openapi
from fastapi.responses import FileResponse
from pydantic.json_schema import models_json_schema

from app.scoring.contract import ScoreRequest
from app.web.problems import Problem

router = APIRouter(include_in_schema=False)

_OWN_FILES_ONLY = "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'"


def schema_of(api: FastAPI) -> dict[str, Any]:
    """FastAPI's schema, with the models that routes read and write by hand."""
    schema = get_openapi(title=api.title, version=api.version, summary=api.summary, routes=api.routes)
    models: Any = [(ScoreRequest, "validation"), (Problem, "serialization")]
    _, by_hand = models_json_schema(models, ref_template="#/components/schemas/{model}")
    schema["components"]["schemas"] |= by_hand["$defs"]
    return schema


@router.get("/docs")
async def swagger_ui() -> Response:
    page = get_swagger_ui_html(
        title="latecast API",
        openapi_url="openapi.json",
        swagger_js_url="docs/swagger-ui-bundle.js",
        swagger_css_url="docs/swagger-ui.css",
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
    )
    page.headers["Content-Security-Policy"] = _OWN_FILES_ONLY
    return page


@router.get("/docs/swagger-ui-bundle.js")
async def script() -> Response:
    return _resource("swagger-ui-bundle.js")


@router.get("/docs/swagger-ui.css")
async def stylesheet() -> Response:
    return _resource("swagger-ui.css")


def _resource(name: str) -> Response:
    return FileResponse(str(files("fastapi_swagger.resources") / name))
