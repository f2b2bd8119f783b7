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
from app.history.words import plain_word, word_code
from app.kernels import Records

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


def _within_borrower(count: pl.Expr) -> pl.Expr:
    """A running count over sorted rows, started again from 0 at each borrower."""
    return count - pl.when(starts("borrower_id")).then(count).forward_fill()


_KEY = _within_borrower(starts(*ROW).cum_sum())
_VOID = pl.col("void")


def _known_from(own_time: str) -> pl.Expr:
    return pl.max_horizontal("recorded_at", pl.when(~_VOID).then(own_time), ALWAYS)


def _loans(live: Rows) -> Sections:
    tables = {name: live[name] for name in ("repayments", "payments") if name in live}
    if not tables:
        return
    loans = (
        pl.concat(rows.lazy().select("borrower_id", pl.col("loan_id").fill_null("")) for rows in tables.values())
        .filter(starts("borrower_id", "loan_id"))
        .unique()
        .sort("borrower_id", "loan_id")
        .with_columns(loan=_within_borrower(pl.int_range(pl.len())))
        .collect()
    )
    yield "loan_ids", _texts(loans, "loan_id")
    numbered = {
        name: rows.lazy()
        .with_columns(pl.col("loan_id").fill_null(""), key=_KEY)
        .join(loans.lazy(), on=("borrower_id", "loan_id"), how="left", maintain_order="left")
        .collect()
        for name, rows in tables.items()
    }
    if "repayments" in numbered:
        yield from _instalments(numbered["repayments"])
    if "payments" in numbered:
        yield "payments", _payments(numbered["payments"], numbered.get("repayments"))


def _instalments(rows: pl.DataFrame) -> Sections:
    first_of_key = starts(*ROW)
    version = starts(*VERSION).cum_sum()
    # On an instalment's first version, `recorded_at` dates only the payment.
    undated = (version == pl.when(first_of_key).then(version).forward_fill()) & ~IS_STATUS & ~_VOID
    rows = rows.with_columns(
        borrower=starts("borrower_id").cum_sum(),
        first_due=pl.when(first_of_key).then(pl.col("due_date")).forward_fill(),
        order=version,
        known_from=pl.when(undated).then(ALWAYS).otherwise(pl.col("dated").fill_null(ALWAYS)),
    )
    shared = rows["order"][-1] < len(rows)
    if shared:
        rows = rows.with_columns(pl.col("cancelled_date").min().over("order"))
    rows = rows.sort("borrower", "first_due", "order", *(PART_ORDER if shared else ()), nulls_last=True)

    cells, counts, texts = _cells(rows["extras"])
    rows = rows.with_columns(
        cells=pl.Series(counts), product_code=_codes(rows["product"]), lender_code=_codes(rows["lender"])
    )
    records = _records(
        rows,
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
        product=pl.col("product_code"),
        lender=pl.col("lender_code"),
        first_cell=_within_borrower(pl.col("cells").cum_sum() - pl.col("cells")),
        starts_version=starts("order"),
    )
    yield "instalments", _split(rows["borrower_id"], records)
    yield "cells", _split(rows["borrower_id"], cells, np.cumsum(counts))
    yield "loan_words", _words(rows["borrower_id"], [rows["product"], rows["lender"], *texts])


def _cells(extras: pl.Series) -> tuple[Records, Any, list[pl.Series]]:
    """The cells that hold something, row by row; how many each row has; and each column's words."""
    columns = unpack_extras(extras)
    cells = np.zeros((len(extras), columns.width), CELL)
    texts = []
    for index, column in enumerate(columns):
        number = column.cast(pl.Float32, strict=False)
        is_number = number.is_finite().fill_null(False)
        text = column.set(is_number, None)
        texts.append(_mapped(text, plain_word, pl.String))
        cells["column"][:, index] = column.is_not_null().to_numpy() * word_code(column.name)
        cells["word"][:, index] = _codes(texts[-1])
        cells["number"][:, index] = np.where(is_number.to_numpy(), number.to_numpy(), np.nan)
    held = cells["column"] != 0
    return cells[held], held.sum(axis=1), texts


def _payments(rows: pl.DataFrame, instalments: pl.DataFrame | None) -> Iterator[tuple[str, bytes]]:
    named: pl.Expr = pl.lit(NO_KEY)
    if instalments is not None and rows["instalment"].null_count() < len(rows):
        keys = instalments.filter(starts(*ROW)).select("borrower_id", named="name", named_key="key")
        rows = rows.with_columns(named=joined("loan_id", "instalment"))
        rows = rows.join(keys, on=("borrower_id", "named"), how="left", maintain_order="left")
        named = pl.col("named_key").cast(pl.Int32).fill_null(NO_KEY)
    records = _records(
        rows,
        PAYMENT_ROW,
        known_from=_known_from("paid_date"),
        paid_at=pl.col("paid_date").fill_null(NEVER),
        amount=pl.col("amount").fill_null(0),
        reversed_at=pl.col("reversed_date").fill_null(NEVER),
        instalment=named,
        kind=pl.col("kind").cast(pl.Enum(PAYMENT_KINDS)).to_physical(),
    )
    return _split(rows["borrower_id"], records)


def _inquiries(live: Rows) -> Sections:
    if (rows := live.get("inquiries")) is None:
        return
    count = pl.col("count").fill_null(pl.col("institutions").fill_null(1))
    unnamed = pl.col("institution_id").is_null()
    records = _records(
        rows,
        INQUIRY_ROW,
        known_from=_known_from("date"),
        at=pl.col("date").fill_null(NEVER),
        key=_KEY,
        institution_type=pl.lit(_codes(rows["institution_type"])),
        institution=pl.lit(_codes(rows["institution_id"])),
        count=pl.when(_VOID).then(0).otherwise(count),
        institutions=pl.when(unnamed).then(pl.col("institutions").fill_null(count)).otherwise(1),
    )
    yield "inquiries", _split(rows["borrower_id"], records)
    yield "inquiry_words", _words(rows["borrower_id"], [rows["institution_type"], rows["institution_id"]])


def _background(live: Rows) -> Sections:
    if (rows := live.get("borrowers")) is None:
        return
    columns = pl.when(~_VOID).then("extras").fill_null("{}")
    version = pl.format("[{},{}]", pl.col("recorded_at").fill_null(ALWAYS), columns)
    versions = rows.with_columns(json=version).group_by("borrower_id").agg(pl.col("json").str.join(","))
    yield "background", versions.select("borrower_id", ("[" + pl.col("json") + "]").cast(pl.Binary)).iter_rows()


def _mapped(texts: pl.Series, function: Callable[[str], Any], dtype: Any) -> pl.Series:
    distinct = texts.drop_nulls().unique()
    return texts.replace_strict(
        distinct, pl.Series([function(text) for text in distinct], dtype=dtype), default=None, return_dtype=dtype
    )


def _codes(words: pl.Series) -> pl.Series:
    return _mapped(words, word_code, pl.UInt32).fill_null(0)


def _records(rows: pl.DataFrame, dtype: np.dtype[np.void], **fields: pl.Expr) -> Records:
    """Fields that are not given are the columns of their names."""
    names = dtype.names or ()
    columns = rows.select(fields.get(name, pl.col(name)).alias(name) for name in names)
    records = np.zeros(len(rows), dtype)
    for name in names:
        records[name] = columns[name].to_numpy()
    return records


def _split(borrower_ids: pl.Series, records: Records, row_ends: Any = None) -> Iterator[tuple[str, bytes]]:
    """Each borrower's records. There is one for each row, unless `row_ends` says where each row's end."""
    runs = borrower_ids.rle().struct
    ends = runs.field("len").to_numpy().cumsum(dtype=np.int64)
    stops = ((ends if row_ends is None else row_ends[ends - 1]) * records.itemsize).tolist()
    whole = records.tobytes()
    return zip(runs.field("value"), map(whole.__getitem__, map(slice, [0, *stops], stops)), strict=True)


def _texts(rows: pl.DataFrame, column: str) -> Iterator[tuple[str, bytes]]:
    texts = rows.group_by("borrower_id").agg(pl.col(column).str.join("\0"))
    return texts.with_columns(pl.col(column).cast(pl.Binary)).iter_rows()


def _words(borrower_ids: pl.Series, columns: list[pl.Series]) -> Iterator[tuple[str, bytes]]:
    cells = pl.concat(pl.DataFrame({"borrower_id": borrower_ids, "word": column}) for column in columns)
    changing = cells.filter(starts("borrower_id", "word")).with_columns(pl.col("word").fill_null(""))
    return _texts(changing.unique().sort("word"), "word")
