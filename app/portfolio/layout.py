"""Which of a file's columns is which: by our names, or by the lender's `[tables.*]` mapping."""

import codecs
import json
import re
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher, get_close_matches
from functools import cache, lru_cache
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from app import limits
from app.errors import BadSettings, Fault
from app.history.policy import Policy
from app.history.rows import TABLES, Table
from app.history.words import column_name

IGNORE = "ignore"  # in `values`: leave out the rows that have this value

# Other systems' names for our columns. They are never taken on trust, only offered.
_OTHER_NAMES = {
    "borrower_id": "customer_id client_id customer client borrower user_id member_id account_id customer_number id",
    "loan_id": "loan loan_number loan_no loan_ref contract_id contract_number invoice_id invoice_number",
    "instalment": "instalment_number instalment_no instalment_id instalment_num emi_number",
    "start_date": "disbursement_date disbursed_on disbursed_date origination_date loan_start_date",
    "due_date": "date_due due_on due payment_due_date repayment_date scheduled_date maturity_date",
    "due_amount": "amount_due total_due instalment_amount scheduled_amount",
    "paid_date": "payment_date date_paid paid_on paid_at settled_date settlement_date repaid_date transaction_date",
    "paid_amount": "amount_paid payment_amount total_paid repaid_amount",
    "days_overdue": "days_late days_past_due dpd overdue_days days_in_arrears",
    "cancelled_date": "cancellation_date cancel_date cancelled_on cancelled_at",
    "payment_id": "transaction_id receipt_id receipt_number id",
    "amount": "paid_amount payment_amount transaction_amount value",
    "kind": "type transaction_type payment_kind",
    "reversed_date": "reversal_date reversed_on reversed_on_date reversed_at reversed is_reversed",
    "date": "inquiry_date enquiry_date application_date",
    "institution_type": "lender_type type inquiry_type",
    "count": "inquiry_count applications",
    "institutions": "institution_count",
    "as_of": "date application_date score_date",
    "overdue": "is_overdue",
    "defaulted": "default is_default is_defaulted",
    "recorded_at": "recorded_date recorded_on",
    "void": "voided is_void",
}
_QUALIFIERS = re.compile(r"\(.*\)|\[.*\]|\W|_(?:utc|local|usd|eur|gbp|inr|kes|ngn|cents)$")
_SHORT = {"amt": "amount", "dt": "date"}


class Layout(BaseModel):
    """One `[tables.*]` section."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    file: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    columns: dict[str, str] = {}  # our name, and the file's header
    values: dict[str, dict[str, str | bool | int]] = {}  # by our column: the file's value, and ours or IGNORE
    ignore: tuple[str, ...] = ()  # headers to leave out

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding. Use a name such as 'utf-8' or 'windows-1252'") from None


class Matched(NamedTuple):
    """Positions among the headers."""

    ours: dict[str, int]
    others: dict[str, int]  # by `column_name`


def layouts_of(policy: Policy) -> dict[str, Layout]:
    layouts = {}
    for name, section in policy.tables.items():
        place = f"latecast.toml, [tables.{name}]"
        if name not in TABLES:
            raise BadSettings(f"{place}: there is no such table. The tables are {', '.join(TABLES)}.")
        try:
            layouts[name] = layout = Layout.model_validate(section)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            if first["type"] == "extra_forbidden":
                cause = f"there is no such setting. The settings are {', '.join(Layout.model_fields)}"
            raise BadSettings(f"{place}: {'.'.join(map(str, first['loc'][:3]))}: {cause}.") from None
        table = TABLES[name]
        for column in (*layout.columns, *layout.values):
            if column not in table.columns and (not table.keeps_extras or _resembled(name, column)):
                raise BadSettings(
                    f"{place}: {name} has no column {column!r}. Our name goes on the left and the file's on the "
                    f"right. Ours are {', '.join(public_columns(table))}."
                )
    return layouts


def still_fitting(layout: Layout, headers: Sequence[str]) -> Layout:
    """A stored mapping was made for an earlier file. It gives way where this one has our own names instead."""
    present = {squashed(header) for header in headers}
    foreign = {name for name, header in layout.columns.items() if squashed(name) != squashed(header)}
    absent = {name for name in foreign if squashed(layout.columns[name]) not in present}
    replaced = {name for name in absent if squashed(name) in present}
    if replaced and absent == foreign:
        return Layout()
    return layout.model_copy(update={"columns": {k: v for k, v in layout.columns.items() if k not in replaced}})


def public_columns(table: Table) -> list[str]:
    return [name for name in table.columns if not name.startswith("ledger_")]


@lru_cache(maxsize=4096)
def squashed(header: str) -> str:
    """`DUEDATE`, `Due Date` and `due_date` are one header. So are the American spellings."""
    name = column_name(header.lstrip("\ufeff")).replace("_", "")
    return name.replace("installment", "instalment").replace("canceled", "cancelled")


def header_rank(table: Table, layout: Layout, cells: Sequence[str]) -> tuple[int, int]:
    """How many of the required columns, and of all columns, a row names."""
    present = {squashed(cell) for cell in cells if len(cell) < 200}
    named = [name for name in table.columns if {squashed(name), squashed(layout.columns.get(name, name))} & present]
    return len(set(named) & set(table.required)), len(named)


def bad_names(table: Table, headers: Sequence[str]) -> list[Fault]:
    cause = f"A column's name may have {limits.ID_CHARACTERS} characters, and no NUL. Rename it."
    bad = [header for header in headers if len(header) > limits.ID_CHARACTERS or "\0" in header]
    return [Fault(table.name, header[:60], cause, 0, []) for header in bad[:1]]


def match(table: Table, layout: Layout, headers: Sequence[str]) -> tuple[Matched, list[Fault]]:
    ignored = {squashed(header) for header in layout.ignore}
    places: dict[str, list[int]] = {}
    for place, header in enumerate(headers):
        if (key := squashed(header)) and key not in ignored:
            places.setdefault(key, []).append(place)

    mapped = {squashed(header) for header in layout.columns.values()}
    wanted = {name: name for name in table.columns if squashed(name) not in mapped} | layout.columns
    found = {name: places[squashed(header)][0] for name, header in wanted.items() if squashed(header) in places}
    ours = {name: place for name, place in found.items() if name in table.columns}
    others = {column_name(name): place for name, place in found.items() if name not in table.columns}
    taken = {squashed(name) for name in wanted} | mapped
    others |= {column_name(headers[first]): first for key, (first, *_) in places.items() if key not in taken}

    faults = []
    for first, *twins in places.values():
        if twins and (table.keeps_extras or first in ours.values()):
            cause = f"{len(twins) + 1} columns have this name. Rename or remove all but one."
            faults.append(Fault(table.name, headers[first], cause, 0, []))
    for name, header in layout.columns.items():
        if name not in found:
            near = get_close_matches(header, headers, 3, 0.5) or headers[:20]
            cause = f"[tables.{table.name}] maps {name} to this column, which the file lacks. It has {_listed(near)}."
            faults.append(Fault(table.name, header, cause, 0, []))
    return Matched(ours, others), faults


def missing_columns(table: Table, layout: Layout, names: Sequence[str], spare: Sequence[str]) -> Fault:
    """Required columns are absent: name the `spare` headers that come near, and the mapping that would fix it."""
    lines = []
    guesses: dict[str, str] = {}
    for name in names:
        likeness = {header: _likeness(header, name) for header in spare if header not in guesses.values()}
        near = sorted((header for header in likeness if likeness[header] >= 0.55), key=lambda it: -likeness[it])[:3]
        guesses[name] = near[0] if near else "YOUR COLUMN"
        lines.append(f"  {name}: " + (f"the nearest are {_listed(near)}." if near else "no header comes near."))
    cause = (
        f"required columns are missing: {', '.join(names)}. The other headers are {_listed(spare[:30]) or 'none'}.\n"
        + "\n".join(lines)
        + f"\n  Rename them{mapping_advice(table, layout, guesses)}"
    )
    return Fault(table.name, None, cause, 0, [])


def is_mappable(table: Table) -> bool:
    """A file of score requests is shaped like a table, but no mapping applies to it."""
    return table is TABLES[table.name]


def mapping_advice(table: Table, layout: Layout, more: dict[str, str]) -> str:
    """The end of a sentence that advises renaming."""
    if not is_mappable(table):
        return "."
    pairs = (f"{name} = {json.dumps(header, ensure_ascii=False)}" for name, header in (layout.columns | more).items())
    file = f"    file = {json.dumps(layout.file, ensure_ascii=False)}\n" if layout.file else ""
    return f", or add to latecast.toml:\n    [tables.{table.name}]\n{file}    columns = {{ {', '.join(pairs)} }}"


def lookalikes(table: Table, present: Collection[str], others: Collection[str], policy: Policy) -> dict[str, str]:
    """The other columns that seem meant as one of ours which is absent, each with that one."""
    absent = set(public_columns(table)) - set(present) - set(table.required)
    if "paid_date" in present:
        absent.discard("days_overdue")  # beside a paid date, it is only a cross-check
    named = {squashed(name) for name in (*policy.background, *policy.indicators, *policy.audit)}
    meant = {other: _resembled(table.name, other) for other in others if squashed(other) not in named}
    return {other: name for other, names in meant.items() for name in names if name in absent}


@lru_cache(maxsize=4096)
def _resembled(table: str, header: str) -> list[str]:
    """Our columns for which this is another system's name, our name with a unit, or a slip of one letter."""
    bare = _QUALIFIERS.sub("", column_name(header))
    words = [_SHORT.get(word, word) for word in bare.split("_")]
    written, turned = squashed("".join(words)), squashed("".join(reversed(words)))

    def is_slip(ours: str) -> bool:
        if len(ours) < 6 or abs(len(ours) - len(written)) > 1:
            return False
        if written[-1:].isdigit() or written == "instalments":  # a second column of a kind, or a loan's length
            return False
        blocks = SequenceMatcher(None, written, ours).get_matching_blocks()
        return max(len(written), len(ours)) - sum(block.size for block in blocks) <= 1

    return [
        name
        for name in public_columns(TABLES[table])
        if written in _spellings(name) or turned == squashed(name) or is_slip(squashed(name))
    ]


@cache
def _spellings(name: str) -> list[str]:
    return [squashed(other) for other in (name, *_OTHER_NAMES.get(name, "").split())]


def _likeness(header: str, name: str) -> float:
    """From 0 to 1. The earlier of the other names count for a little more."""
    written = squashed(header)[:40]
    return max(
        SequenceMatcher(None, written, other).ratio() - place / 200 for place, other in enumerate(_spellings(name))
    )


def _listed(headers: Sequence[str]) -> str:
    return ", ".join(repr(header[:60]) for header in headers)
