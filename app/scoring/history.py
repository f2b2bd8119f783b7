"""A borrower's history as it was known at a moment."""

from datetime import date
from typing import Any

from pydantic import BaseModel, Field

from app.errors import LatecastError, UnknownBorrower
from app.history.calendar import calendar_of, now
from app.history.policy import Policy
from app.history.view import history_view
from app.scoring.contract import checked_time
from app.store import ledger
from app.store.database import Database, reading
from app.store.ledger import State


class KnownInstalment(BaseModel):
    loan_id: str | None
    due_date: date
    product: str | None
    lender: str | None
    due_amount: float | None
    paid_amount: float | None
    days_overdue: int = Field(description="0 if it was not late.")
    overdue: bool | None = Field(description="Null until it is settled or its deadline has passed.")
    state: str
    settled_date: date | None


class KnownInquiry(BaseModel):
    date: date
    institution_type: str
    institution_id: str | None
    count: int
    institutions: int


class History(BaseModel):
    borrower_id: str
    as_of: str
    instalments: list[KnownInstalment] = Field(description="By due date.")
    inquiries: list[KnownInquiry] = Field(description="Oldest first.")


def state_now(state: State) -> int:
    """Now, but never before the latest event: the server that took it may have a clock that is ahead."""
    return max(now(), state.position)


def instant_at(as_of: str | None, state: State, policy: Policy) -> int:
    try:
        return state_now(state) if as_of is None else calendar_of(policy.timezone).instant(checked_time(as_of))
    except ValueError as error:
        raise LatecastError(f"as_of: {error}.", "as_of") from None


def read_history(database: Database, borrower_id: str, as_of: str | None) -> dict[str, Any]:
    """A `History`, by the stored settings, so it needs no model."""
    with reading(database.ledger) as connection:
        state = ledger.read_state(connection)
        found = ledger.read_packed(connection, [borrower_id])
    instant = instant_at(as_of, state, state.policy)
    if not found:
        raise UnknownBorrower(borrower_id)
    return {"borrower_id": borrower_id} | history_view(found[borrower_id][1], instant, state.policy)
