"""All that is held on one borrower, in a form that a person can read."""

import math
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from typing import Any

import orjson
import polars as pl
from pydantic import BaseModel, Field
from sqlalchemy import select

from app.errors import UnknownBorrower
from app.history.calendar import Calendar, calendar_of, iso_day, now
from app.history.records import MONEY_SCALE
from app.history.rows import TABLES, Kind, Table
from app.models.bundle import Bundle
from app.store import holds, ledger, service_tables
from app.store.database import Database, reading
from app.store.scores import StoredScore, stored_from


class Dossier(BaseModel):
    borrower_id: str
    exported_at: str
    rows: dict[str, list[dict[str, Any]]] = Field(
        description="By table: every version ever stored, oldest first, with `received_at` and `other_columns`."
    )
    scores: list[dict[str, Any]] = Field(
        description="Oldest first: the caller, the request, the answer, the models' inputs and any shadow score."
    )
    hold: holds.Hold | None


def dossier_of(database: Database, bundle_of: Callable[[str], Bundle], borrower_id: str) -> Dossier:
    scores, shadows = service_tables.scores, service_tables.shadow_scores
    own = scores.c.borrower_id == borrower_id
    with reading(database.ledger) as connection:
        calendar = calendar_of(ledger.read_state(connection).policy.timezone)
        stored = ledger.read_stored(connection, TABLES, [borrower_id])
    with reading(database.service) as connection:
        made = connection.execute(select(scores).where(own).order_by(scores.c.score_id)).all()
        shadowed = {row.score_id: row._asdict() for row in connection.execute(select(shadows).join(scores).where(own))}
        hold = holds.find(connection, borrower_id)
    if not (stored or made):
        raise UnknownBorrower(borrower_id)
    bundle_of = cache(bundle_of)
    return Dossier(
        borrower_id=borrower_id,
        exported_at=calendar.iso(now()),
        rows={name: _rows(table, stored[name], calendar) if name in stored else [] for name, table in TABLES.items()},
        scores=[
            _score(stored_from(row), bundle_of(row.model_version), calendar)
            | {"idempotency_key": row.idempotency_key, "shadow": shadowed.get(row.score_id)}
            for row in made
        ],
        hold=hold,
    )


def _rows(table: Table, stored: pl.DataFrame, calendar: Calendar) -> list[dict[str, Any]]:
    readable: dict[Kind, Callable[[Any], Any]] = {
        Kind.TIME: calendar.iso,
        Kind.DAY: iso_day,
        Kind.MONEY: lambda amount: f"{Decimal(amount) / MONEY_SCALE:f}",  # as text, which keeps every digit
    }
    shown = {name: kind for name, kind in table.columns.items() if not name.startswith("ledger_")}
    return [
        {name: readable.get(kind, _as_is)(row[name]) for name, kind in shown.items() if row[name] is not None}
        | ({"other_columns": orjson.loads(row["extras"])} if row.get("extras") else {})
        | {"received_at": calendar.iso(row["position"])}
        for row in stored.sort("position", "version", maintain_order=True).iter_rows(named=True)
    ]


def _as_is(value: Any) -> Any:
    return value


def _score(score: StoredScore, bundle: Bundle, calendar: Calendar) -> dict[str, Any]:
    return {
        "score_id": score.score_id,
        "scored_at": calendar.iso(score.scored_at),
        "caller": score.caller,
        "request": score.request,
        "answer": score.answer,
        "inputs": {
            name: {
                column.name: value
                for column, value in zip(bundle.models[name].columns, values[0].tolist(), strict=True)
                if math.isfinite(value)
            }
            for name, values in score.inputs.items()
        },
    }
