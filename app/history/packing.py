"""Packs live rows, many borrowers at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from app.history.packed import (
    ALWAYS,
    CELL,
    INQUIRY_ROW,
    INSTALMENT_ROW,
    NEVER,
    NO_AMOUNT,
    PAYMENT_ROW,
)
from app.history.records import NO_KEY
from app.history.rows import IS_STATUS, PAYMENT_KINDS, Rows, unpack_extras
from app.history.versions import PART_ORDER, ROW, VERSION, joined, starts
from app.history.words import NO_WORD, plain_word, word_code
from app.kernels import Ints, Records

# The tables that are packed together, and the fields of `Packed` that they fill.
GROUPS = {
    ("repayments", "payments"): ("instalments", "cells", "payments", "loan_ids", "loan_words"),
    ("inquiries",): ("inquiries", "inquiry_words"),
    ("borrowers",): ("background",),
    ("outcomes",): (),
}

Sections = Iterator[tuple[str, Iterator[tuple[str, bytes]]]]  # a field of `Packed`, and each borrower's bytes for it


def pack(live: Rows) -> dict[str, dict[str, bytes]]:
    """For each borrower, the fields of `Packed` that these tables fill. They must be whole `GROUPS`."""
    packed: dict[str, dict[str, bytes]] = defaultdict(dict)
    for sections in (_loans(live), _inquiries(live), _background(live)):
        for field, blobs in sections:
            for borrower_id, blob in blobs:
                packed[borrower_id][field] = blob
    return packed


# Expressions are built once: for one borrower, building them takes longer than running them.


def _within_borrower(count: pl.Expr) -> pl.Expr:
    """A running count over sorted rows, started again from 0 at each borrower."""
    return count - pl.when(starts("borrower_id")).then(count).forward_fill()


def _fields(dtype: np.dtype[np.void], **given: pl.Expr) -> list[pl.Expr]:
    """Fields that are not given are the columns of their names."""
    return [given.get(name, pl.col(name)).alias(name) for name in dtype.names or ()]


def _known_from(own_time: str) -> pl.Expr:
    return pl.max_horizontal("recorded_at", pl.when(~_VOID).then(own_time), ALWAYS)


_VOID = pl.col("void")
_KEY = _within_borrower(starts(*ROW).cum_sum()).alias("key")
_LOAN_ID = pl.col("loan_id").fill_null("")
_LOAN = _within_borrower(pl.int_range(pl.len())).alias("loan")
_VERSION = starts(*VERSION).cum_sum()
_FIRST_VERSION = pl.when(starts(*ROW)).then(_VERSION).forward_fill()
_INSTALMENT_ORDER = {
    "borrower": starts("borrower_id").cum_sum(),
    "first_due": pl.when(starts(*ROW)).then(pl.col("due_date")).forward_fill(),
    "order": _VERSION,
}
# On an instalment's first version, `recorded_at` dates only the payment.
_TERMS_KNOWN_FROM = pl.when((_VERSION != _FIRST_VERSION) | IS_STATUS | _VOID).then("dated").fill_null(ALWAYS)
_INSTALMENT = _fields(
    INSTALMENT_ROW,
    start_at=pl.col("start_date").fill_null(NEVER),
    arrived_at=pl.col("ledger_arrival"),
    principal=pl.col("principal").fill_null(NO_AMOUNT),
    due_amount=pl.col("due_amount").fill_null(NO_AMOUNT),
    paid_at=pl.col("paid_date").fill_null(NEVER),
    paid_known_from=pl.max_horizontal(pl.col("paid_date").fill_null(NEVER), "recorded_at"),
    paid_amount=pl.col("paid_amount").fill_null(NO_AMOUNT),
    cancelled_at=pl.col("cancelled_date").fill_null(NEVER),
    due_day=pl.col("due_date"),
    reported_days=pl.when(IS_STATUS).then(pl.col("days_overdue").clip(0)).otherwise(-1),
    first_cell=_within_borrower(pl.col("cells").cum_sum() - pl.col("cells")),
    starts_version=starts("order"),
)
_PAYMENT = _fields(
    PAYMENT_ROW,
    known_from=_known_from("paid_date"),
    paid_at=pl.col("paid_date").fill_null(NEVER),
    amount=pl.col("amount").fill_null(0),
    reversed_at=pl.col("reversed_date").fill_null(NEVER),
    instalment=pl.col("named_key").cast(pl.Int32).fill_null(NO_KEY),
    kind=pl.col("kind").cast(pl.Enum(PAYMENT_KINDS)).to_physical(),
)
_COUNT = pl.col("count").fill_null(pl.col("institutions").fill_null(1))
_INQUIRY = _fields(
    INQUIRY_ROW,
    known_from=_known_from("date"),
    at=pl.col("date").fill_null(NEVER),
    key=_KEY,
    count=pl.when(_VOID).then(0).otherwise(_COUNT),
    institutions=pl.when(pl.col("institution_id").is_null()).then(pl.coalesce("institutions", _COUNT)).otherwise(1),
)
_BACKGROUND = pl.format(
    "[{},{}]", pl.col("recorded_at").fill_null(ALWAYS), pl.when(~_VOID).then("extras").fill_null("{}")
)


def _loans(live: Rows) -> Sections:
    tables = {name: live[name].with_columns(_LOAN_ID, _KEY) for name in ("repayments", "payments") if name in live}
    if not tables:
        return
    loans = _distinct(pl.concat(rows[["borrower_id", "loan_id"]] for rows in tables.values())).with_columns(_LOAN)
    yield "loan_ids", _texts(loans)
    numbered = {
        name: rows.join(loans, on=("borrower_id", "loan_id"), how="left", maintain_order="left")
        for name, rows in tables.items()
    }
    if "repayments" in numbered:
        yield from _instalments(numbered["repayments"])
    if "payments" in numbered:
        yield "payments", _payments(numbered["payments"], numbered.get("repayments"))


def _instalments(rows: pl.DataFrame) -> Sections:
    rows = rows.with_columns(known_from=_TERMS_KNOWN_FROM, **_INSTALMENT_ORDER)
    shared = rows["order"][-1] < len(rows)
    if shared:
        rows = rows.with_columns(pl.col("cancelled_date").min().over("order"))
    rows = rows.sort(*_INSTALMENT_ORDER, *(PART_ORDER if shared else ()), nulls_last=True)

    cells, counts, texts = _cells(rows["extras"])
    coded = rows.with_columns(_codes(rows["product"]), _codes(rows["lender"]), pl.Series("cells", counts))
    yield "instalments", _split(rows["borrower_id"], _records(coded.select(_INSTALMENT), INSTALMENT_ROW))
    yield "cells", _split(rows["borrower_id"], cells, np.cumsum(counts))
    yield "loan_words", _words(rows["borrower_id"], [rows["product"], rows["lender"], *texts])


def _cells(extras: pl.Series) -> tuple[Records, Any, list[pl.Series]]:
    """The cells that hold something, row by row; how many each row has; and each column's words."""
    columns = unpack_extras(extras)
    cells = np.zeros((len(extras), columns.width), CELL)
    texts = []
    for index, column in enumerate(columns):
        numbers = column.cast(pl.Float32, strict=False).to_numpy()
        is_number = np.isfinite(numbers)
        cells["column"][:, index] = column.is_not_null().to_numpy() * word_code(column.name)
        cells["number"][:, index] = np.where(is_number, numbers, np.nan)
        if is_number.sum() < column.count():
            texts.append(_mapped(column.set(pl.Series(is_number), None), plain_word, pl.String))
            cells["word"][:, index] = _codes(texts[-1])
    held = cells["column"] != 0
    return cells[held], held.sum(axis=1), texts


def _payments(rows: pl.DataFrame, instalments: pl.DataFrame | None) -> Iterator[tuple[str, bytes]]:
    if instalments is not None and rows["instalment"].count():
        keys = instalments.filter(starts(*ROW)).select("borrower_id", named="name", named_key="key")
        rows = rows.with_columns(named=joined("loan_id", "instalment"))
        rows = rows.join(keys, on=("borrower_id", "named"), how="left", maintain_order="left")
    else:
        rows = rows.with_columns(named_key=None)
    return _split(rows["borrower_id"], _records(rows.select(_PAYMENT), PAYMENT_ROW))


def _inquiries(live: Rows) -> Sections:
    if (rows := live.get("inquiries")) is None:
        return
    coded = rows.with_columns(_codes(rows["institution_type"]), institution=_codes(rows["institution_id"]))
    yield "inquiries", _split(rows["borrower_id"], _records(coded.select(_INQUIRY), INQUIRY_ROW))
    yield "inquiry_words", _words(rows["borrower_id"], [rows["institution_type"], rows["institution_id"]])


def _background(live: Rows) -> Sections:
    if (rows := live.get("borrowers")) is not None:
        versions = _texts(rows.select("borrower_id", _BACKGROUND), ",")
        yield "background", ((borrower_id, b"[%b]" % text) for borrower_id, text in versions)


def _mapped(texts: pl.Series, function: Callable[[Any], Any], dtype: Any) -> pl.Series:
    """The function of each text, called once for each distinct one. Null gives null."""
    distinct = texts.unique().sort()
    results = pl.Series(texts.name, [None if text is None else function(text) for text in distinct.to_list()], dtype)
    return results.gather(distinct.search_sorted(texts))


def _codes(words: pl.Series) -> pl.Series:
    return _mapped(words, word_code, pl.UInt32).fill_null(NO_WORD)


def _records(columns: pl.DataFrame, dtype: np.dtype[np.void]) -> Records:
    records = np.zeros(len(columns), dtype)
    for column in columns:
        records[column.name] = column.to_numpy()
    return records


def _split(borrower_ids: pl.Series, records: Records, row_ends: Any = None) -> Iterator[tuple[str, bytes]]:
    """Each borrower's records. There is one for each row, unless `row_ends` says where each row's end."""
    ids, ends = _runs(borrower_ids)
    stops = ((ends if row_ends is None else row_ends[ends - 1]) * records.itemsize).tolist()
    return zip(ids, map(records.tobytes().__getitem__, map(slice, [0, *stops], stops)), strict=True)


def _runs(borrower_ids: pl.Series) -> tuple[list[str], Ints]:
    """Of sorted ids: each one once, and where its run ends."""
    ends = np.flatnonzero(borrower_ids.ne_missing(borrower_ids.shift(-1)).to_numpy())
    return borrower_ids.gather(ends).to_list(), ends + 1


def _distinct(pairs: pl.DataFrame) -> pl.DataFrame:
    """Of borrowers' texts, which mostly come in runs: each once, in order."""
    return pairs.filter(starts(*pairs.columns)).sort(pairs.columns).filter(starts(*pairs.columns))


def _texts(rows: pl.DataFrame, separator: str = "\0") -> Iterator[tuple[str, bytes]]:
    """Each borrower's values of the second column, joined."""
    ids, ends = _runs(rows["borrower_id"])
    texts, stops = rows.to_series(1).to_list(), ends.tolist()
    spans = zip(ids, [0, *stops], stops, strict=False)
    return ((borrower_id, separator.join(texts[start:stop]).encode()) for borrower_id, start, stop in spans)


def _words(borrower_ids: pl.Series, columns: list[pl.Series]) -> Iterator[tuple[str, bytes]]:
    pairs = pl.concat(pl.DataFrame([borrower_ids, column.alias("word")]) for column in columns)
    return _texts(_distinct(pairs.fill_null("")))
