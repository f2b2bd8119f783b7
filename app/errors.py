"""Mistakes that a user can mend. The command line prints them; the service answers with a problem document."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple


class LatecastError(Exception):
    """Says where, what, and what to do. Each subclass is one kind of problem document."""

    status: ClassVar[int] = 422
    code: ClassVar[str] = "invalid_request"
    title: ClassVar[str] = "The request is not valid"

    def __init__(self, detail: str, field: str | None = None) -> None:
        super().__init__(detail)
        self.field = field


class BadSettings(LatecastError):
    code = "invalid_settings"
    title = "The settings are not valid"


class TooLarge(LatecastError):
    status = 413
    code = "too_large"
    title = "The input is past a limit"


class TooLittleData(LatecastError):
    code = "too_little_data"
    title = "There is too little data to train on"


class UnknownBorrower(LatecastError):
    status = 404
    code = "unknown_borrower"
    title = "No rows are stored for this borrower"

    def __init__(self, borrower_id: str) -> None:
        super().__init__(f"No rows are stored for borrower {borrower_id!r}. Ids are exact text.", "borrower_id")


class Unavailable(LatecastError):
    """Nothing was stored, and the same call may succeed later."""

    status = 503
    code = "unavailable"
    title = "The service cannot do this now"


class Fault(NamedTuple):
    """One cause, and the first few rows that have it."""

    table: str
    column: str | None
    cause: str  # ends with the fix
    total: int
    examples: Sequence[tuple[int, str | None]]  # a row's number, from 1, and its value


class BadRows(LatecastError):
    """Rows that were refused. `sources` gives each table's file name, if the rows came from files."""

    code = "invalid_rows"
    title = "Some rows are not valid"

    def __init__(self, faults: Sequence[Fault], sources: dict[str, str] | None = None) -> None:
        self.faults = faults
        first = faults[0]
        field = first.table + (f"[{first.examples[0][0] - 1}]" if first.examples else "")
        lines = [_describe(fault, (sources or {}).get(fault.table, fault.table)) for fault in faults]
        super().__init__("\n".join(lines), f"{field}.{first.column}" if first.column else field)


class AmbiguousResend(BadRows):
    status = 409
    code = "ambiguous_resend"
    title = "A resent instalment drops a stored payment"


def _describe(fault: Fault, source: str) -> str:
    def cell(value: str | None) -> str:
        return "" if value is None else repr(value if len(value) <= 60 else value[:57] + "...")

    place = [source, *(f"row {row}" for row, _ in fault.examples[:1])]
    if fault.column:
        place.append(f"column {fault.column}")
    value = cell(fault.examples[0][1]) if fault.examples else ""
    line = f"{', '.join(place)}: {value}{': ' if value else ''}{fault.cause}"
    others = [f"row {row} {cell(value)}".strip() for row, value in fault.examples[1:]]
    if fault.total > max(len(fault.examples), 1):
        others.append(f"and {fault.total - len(fault.examples):,} more")
    return f"{line}\n  The same in {', '.join(others)}." if others else line
