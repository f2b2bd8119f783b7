"""Errors as RFC 9457 problem documents, and as entries in the API's documentation."""

from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from app.errors import BadRows, LatecastError, Unavailable
from app.logs import log_error
from app.scoring.lanes import Overloaded
from app.store.registry import NoModel

MEDIA_TYPE = "application/problem+json"
FAULTS_SHOWN = 20


class FieldFault(BaseModel):
    field: str
    detail: str


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str
    code: str = Field(description="Stable: branch on this.")
    field: str | None = Field(description="The first field at fault, such as `repayments[3].due_date`.")
    errors: list[FieldFault] = Field(description="Each field at fault.")
    request_id: str = Field(description="Also in the header X-Request-ID, and in the server's log.")


class BadFields(LatecastError):
    """What pydantic found wrong."""

    def __init__(self, errors: Iterable[Mapping[str, Any]], fields: Iterable[str] = ()) -> None:
        self.faults = [_fault(error, fields) for _, error in zip(range(FAULTS_SHOWN), errors, strict=False)]
        super().__init__(" ".join(fault.detail for fault in self.faults), self.faults[0].field)


class ServerFault(LatecastError):
    status = 500
    code = "server_fault"
    title = "The server failed"


def problems(*errors: type[LatecastError]) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {
            "description": " ".join(f"`{one.code}`: {one.title}." for one in errors if one.status == status),
            "content": content,
        }
        for status in sorted({error.status for error in errors})
    }


async def refusal(request: Request, error: Exception) -> Response:
    """The answer to any exception."""
    request_id, headers = request.scope["request_id"], dict[str, str]()
    if isinstance(error, RequestValidationError):
        error = BadFields({**fault, "loc": fault["loc"][1:]} for fault in error.errors())
    if isinstance(error, HTTPException) and isinstance(error.__cause__, LatecastError):  # from reading a form
        error = error.__cause__
    if isinstance(error, HTTPException):
        phrase = HTTPStatus(error.status_code).phrase
        kind = (error.status_code, phrase.lower().replace(" ", "_"), phrase)
        headers |= error.headers or {}
        error = LatecastError(f"{error.detail}. The routes are described at /docs.")
    else:
        if not isinstance(error, LatecastError):
            log_error("request_failed", error, request_id=request_id)
            error = ServerFault("This is a fault in latecast. The server's log has its place, under the request id.")
        elif isinstance(error, Unavailable) and not isinstance(error, Overloaded | NoModel):
            log_error(error.code, error, request_id=request_id)
        kind = (error.status, error.code, error.title)
    status, code, title = kind
    if status == HTTPStatus.UNAUTHORIZED:
        headers["WWW-Authenticate"] = "Bearer"
    if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        headers["Retry-After"] = str(getattr(error, "retry_after", 1))
    problem = Problem(
        type=f"urn:latecast:problem:{code}",
        title=title,
        status=status,
        detail=str(error),
        code=code,
        field=error.field,
        errors=_faults(error),
        request_id=request_id,
    )
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)


def _faults(error: LatecastError) -> list[FieldFault]:
    if isinstance(error, BadFields):
        return error.faults
    each = [BadRows([fault]) for fault in error.faults[:FAULTS_SHOWN]] if isinstance(error, BadRows) else [error]
    return [FieldFault(field=one.field, detail=str(one)) for one in each if one.field]


def _fault(error: Mapping[str, Any], fields: Iterable[str]) -> FieldFault:
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:60]}" for step in error["loc"]).lstrip(".")
    cause = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        cause = f"there is no such field. The fields are {', '.join(fields)}"
    elif error["type"] == "missing":
        cause = "this field is required"
    return FieldFault(field=field, detail=f"{field}: {cause[0].lower()}{cause[1:]}.")
