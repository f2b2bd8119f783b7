"""The routes that write and read the ledger."""

from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from app.errors import AmbiguousResend, BadRows, LatecastError, TooLarge, UnknownBorrower
from app.history.rows import TABLES, Table
from app.scoring.history import History, read_history
from app.web.auth import REFUSALS, needs
from app.web.bodies import BadJson, read_object
from app.web.examples import EVENTS
from app.web.paths import BorrowerId
from app.web.problems import problems
from app.web.service import ServiceDep

router = APIRouter()


class RowCounts(BaseModel):
    new: int
    changed: int = Field(description="Corrections.")
    unchanged: int = Field(description="Sent before, and so ignored.")
    skipped: int = Field(description="Of erased borrowers.")


class EventsReceipt(RowCounts):
    tables: dict[str, RowCounts]


def _rows_schema(table: Table) -> dict[str, Any]:
    cell = {"type": ["string", "number", "boolean", "null"]}
    columns = {name: cell | {"description": kind.name.lower()} for name, kind in table.columns.items()}
    row = {
        "type": "object",
        "description": f"Required: {', '.join(table.required)}.",
        "properties": {name: column for name, column in columns.items() if not name.startswith("ledger_")},
        "additionalProperties": cell,
    }
    return {"type": ["array", "null"], "items": row}


_EVENTS_SCHEMA = {
    "type": "object",
    "properties": {name: _rows_schema(table) for name, table in TABLES.items()},
    "additionalProperties": False,
}


@router.post(
    "/events",
    dependencies=[needs("ingest")],
    responses=problems(*REFUSALS, BadJson, LatecastError, BadRows, AmbiguousResend, TooLarge),
    openapi_extra={
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": _EVENTS_SCHEMA, "examples": EVENTS}},
        }
    },
)
async def events(request: Request, service: ServiceDep) -> EventsReceipt:
    """Store rows: all of them or none. The answer comes once they are durable. Scope: `ingest`."""
    counts = await service.events.store(await read_object(request))
    tables = {name: RowCounts(**counted._asdict()) for name, counted in counts.items()}
    totals = {fate: sum(getattr(counted, fate) for counted in counts.values()) for fate in RowCounts.model_fields}
    return EventsReceipt(**totals, tables=tables)


@router.get(
    "/borrowers/{borrower_id:borrower}/history",
    dependencies=[needs("explain")],
    response_model=History,
    responses=problems(*REFUSALS, LatecastError, UnknownBorrower),
)
async def history(
    borrower_id: BorrowerId,
    service: ServiceDep,
    as_of: Annotated[str | None, Query(description="A date or time, such as 2026-03-20. Default: now.")] = None,
) -> Response:
    """A borrower's instalments and inquiries as they were known at `as_of`. Scope: `explain`."""
    # In a query, the plus of an offset that was not encoded arrives as a space.
    moment = as_of and as_of[:11] + as_of[11:].replace(" ", "+")
    known = await service.blocking(read_history, service.database, borrower_id, moment or None)
    return Response(orjson.dumps(known), media_type="application/json", headers={"Cache-Control": "no-store"})
