"""A score's request and answer."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from enum import StrEnum
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, StrictBool, WithJsonSchema

from app import limits
from app.history.calendar import FIRST_DAY, LAST_DAY, calendar_of, day_number, iso_day
from app.history.packed import Histories
from app.history.policy import Policy
from app.history.questions import question
from app.history.words import plain_word

_NUMBER = r"[0-9]+(\.[0-9]+)?"
_TIME = r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(Z|[+-][0-9]{2}(:?[0-9]{2})?)?)?"
_TIME_CHARACTERS = 64
_is_number, _is_time = re.compile(_NUMBER).fullmatch, re.compile(_TIME).fullmatch
_plain_word = lru_cache(maxsize=1024)(plain_word)


def _text(value: Any, longest: int) -> str:
    text = str(value) if type(value) is int else value
    if not isinstance(text, str):
        raise ValueError("this must be text")
    if len(text) > longest:
        raise ValueError(f"this is longer than {longest:,} characters")
    if "\0" in text:
        raise ValueError("text cannot hold a NUL character")
    return text.strip()  # as it is in rows


def checked_id(value: Any) -> str:
    if not (text := _text(value, limits.ID_CHARACTERS)):
        raise ValueError("an id cannot be empty")
    return text


def _loan_id(value: Any) -> str | None:
    return _text(value, limits.ID_CHARACTERS) or None


def _word(value: Any) -> str | None:
    return _plain_word(_text(value, limits.TEXT_CHARACTERS)) or None


def _amount(value: Any) -> float:
    amount = float(value) if isinstance(value, str) and _is_number(value) else value
    if type(amount) not in (int, float) or not 0 <= amount <= limits.AMOUNT:
        raise ValueError(f"an amount must be a number from 0 to {limits.AMOUNT:,}, such as 1234.5")
    return round(float(amount), 4)  # as the ledger keeps it


def checked_time(value: Any) -> datetime:
    return _time(value if isinstance(value, str) and len(value) <= _TIME_CHARACTERS else "")


@lru_cache(maxsize=1024)
def _time(value: str) -> datetime:
    if not _is_time(value):
        raise ValueError("write a date as 2026-03-10, or a time as 2026-03-10T14:30:00, with an offset if it has one")
    moment = datetime.fromisoformat(value)
    if not FIRST_DAY <= day_number(moment) <= LAST_DAY:
        raise ValueError(f"a date must lie from {iso_day(FIRST_DAY)} to {iso_day(LAST_DAY)}")
    return moment


def _text_schema(**bounds: int) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": [{"type": "string", **bounds}, {"type": "integer"}]})


Id = Annotated[str, PlainValidator(checked_id), _text_schema(minLength=1, maxLength=limits.ID_CHARACTERS)]
LoanId = Annotated[str | None, PlainValidator(_loan_id), _text_schema(maxLength=limits.ID_CHARACTERS)]
Word = Annotated[str | None, PlainValidator(_word), _text_schema(maxLength=limits.TEXT_CHARACTERS)]
Amount = Annotated[
    float,
    PlainValidator(_amount),
    WithJsonSchema({"anyOf": [{"type": "number", "minimum": 0}, {"type": "string", "pattern": f"^{_NUMBER}$"}]}),
]
Time = Annotated[
    datetime,
    PlainValidator(checked_time),
    WithJsonSchema({"type": "string", "pattern": f"^{_TIME}$", "maxLength": _TIME_CHARACTERS}),
]
Events = dict[str, Any]  # checked as `POST /events` checks them


class ScoreRequest(BaseModel):
    """Without any of the repayment's terms, the score is for the next open instalment that is not yet overdue."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    borrower_id: Id
    as_of: Time | None = Field(None, description="Default: now. A time without an offset is local to the portfolio.")
    loan_id: LoanId | None = None
    product: Word | None = None
    lender: Word | None = None
    principal: Amount | None = None
    due_date: Time | None = None
    due_amount: Amount | None = None
    events: Events | None = Field(None, description="Rows to store first, as for `POST /events`. Scope: `ingest`.")
    explain: StrictBool = Field(False, description="Add the reasons. Scope: `explain`.")
    dry_run: StrictBool = Field(False, description="Score with the `events`, and store neither them nor the score.")

    def question(self, histories: Histories, borrower: int, as_of: int, policy: Policy) -> tuple[Any, ...]:
        due = self.due_date
        if due is not None and due.tzinfo:
            due = due.astimezone(calendar_of(policy.timezone).zone)
        return question(
            histories,
            borrower,
            as_of,
            loan_id=self.loan_id,
            product=self.product,
            lender=self.lender,
            principal=self.principal,
            due_day=None if due is None else day_number(due),
            due_amount=self.due_amount,
        )


def instants_of(requests: Sequence[ScoreRequest], policy: Policy, now: int) -> list[int]:
    instant, times = calendar_of(policy.timezone).instant, [request.as_of for request in requests]
    instants = {time: now if time is None else instant(time) for time in set(times)}
    return [instants[time] for time in times]


class Notice(StrEnum):
    """What a caller should know about a score."""

    NO_OVERDUE_MODEL = "no_overdue_model"
    NO_DEFAULT_MODEL = "no_default_model"
    NO_REPAYMENT_HISTORY = "no_repayment_history"
    NO_REPAYMENT_TERMS = "no_repayment_terms"
    ALREADY_OVERDUE = "already_overdue"
    ALREADY_IN_DEFAULT = "already_in_default"
    ALREADY_SETTLED = "already_settled"
    UNSEEN_CATEGORY = "unseen_category"
    STALE_FEED = "stale_feed"
    UNKNOWN_BORROWER = "unknown_borrower"  # only in files: over HTTP it is a 404


class Repayment(BaseModel):
    """The repayment that the score is about."""

    loan_id: str | None
    due_date: date | None
    due_amount: float | None


class Step(BaseModel):
    """A past instalment, and its share of the network's attention."""

    loan_id: str | None
    due_date: date
    days_overdue: int
    weight: float


class Score(BaseModel):
    score_id: str | None = Field(description="Null for a dry run.")
    borrower_id: str
    as_of: str = Field(description="In the portfolio's time zone.")
    model_version: str
    repayment: Repayment
    overdue_probability: float | None = Field(ge=0, le=1, description="Null only if the bundle lacks this model.")
    overdue_points: int | None = Field(description="The same risk on the lender's scale. Higher is safer.")
    default_probability: float | None = Field(ge=0, le=1, description="Null only if the bundle lacks this model.")
    default_points: int | None
    attention: list[Step] = Field(description="Oldest first. The weights sum to 1.")
    notices: list[Notice]
