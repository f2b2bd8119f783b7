"""The five tables, and the form that their rows take once they are checked.

A table's rows are a Polars frame with every column of its `schema`, absent values null.
"""

from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from app.kernels import Flags

Rows = dict[str, pl.DataFrame]  # by table name; a table without rows may be left out


class Kind(Enum):
    ID = auto()  # exact text
    WORD = auto()  # the lender's own word, as `plain_word` gives it
    TIME = auto()  # microseconds since 1970, UTC
    DAY = auto()  # a local calendar date, as days since 1970
    MONEY = auto()  # a whole number of 1 / MONEY_SCALE
    COUNT = auto()
    FLAG = auto()


DTYPES: dict[Kind, Any] = {
    Kind.ID: pl.String,
    Kind.WORD: pl.String,
    Kind.TIME: pl.Int64,
    Kind.DAY: pl.Int32,
    Kind.MONEY: pl.Int64,
    Kind.COUNT: pl.Int32,
    Kind.FLAG: pl.Boolean,
}


class Table(NamedTuple):
    name: str
    required: tuple[str, ...]
    naming: tuple[str, ...]  # the required columns that a void row needs as well
    columns: dict[str, Kind]
    keeps_extras: bool = False

    @property
    def schema(self) -> dict[str, Any]:
        """The columns, then `extras` (any other columns, as `pack_extras` gives them) and `row` (for messages)."""
        extras = {"extras": pl.String} if self.keeps_extras else {}
        return {name: DTYPES[kind] for name, kind in self.columns.items()} | extras | {"row": pl.Int32}

    def complete(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Bring a frame whose values are already in their checked form to the whole schema."""
        absent = {"row": pl.int_range(1, pl.len() + 1)}
        return frame.with_columns(
            (pl.col(name) if name in frame else absent.get(name, pl.lit(None))).cast(dtype).alias(name)
            for name, dtype in self.schema.items()
        ).select(list(self.schema))


_ANY_ROW = {"recorded_at": Kind.TIME, "void": Kind.FLAG}
_TERMS = {"product": Kind.WORD, "lender": Kind.WORD, "principal": Kind.MONEY, "due_amount": Kind.MONEY}

BORROWERS = Table("borrowers", ("borrower_id",), ("borrower_id",), {"borrower_id": Kind.ID, **_ANY_ROW}, True)
REPAYMENTS = Table(
    "repayments",
    ("borrower_id", "due_date"),
    ("borrower_id", "due_date"),
    {
        "borrower_id": Kind.ID,
        "loan_id": Kind.ID,
        "instalment": Kind.ID,
        "start_date": Kind.TIME,
        "due_date": Kind.DAY,
        **_TERMS,
        "paid_date": Kind.TIME,
        "paid_amount": Kind.MONEY,
        "days_overdue": Kind.COUNT,
        "cancelled_date": Kind.TIME,
        **_ANY_ROW,
        # An export writes these two where it must: to keep an instalment's versions apart within one file, and
        # to keep the moment from which an instalment without a start date was known.
        "ledger_version": Kind.COUNT,
        "ledger_arrival": Kind.TIME,
    },
    True,
)
PAYMENTS = Table(
    "payments",
    ("borrower_id", "payment_id", "loan_id", "paid_date", "amount"),
    ("borrower_id", "payment_id"),
    {
        "borrower_id": Kind.ID,
        "payment_id": Kind.ID,
        "loan_id": Kind.ID,
        "instalment": Kind.ID,
        "paid_date": Kind.TIME,
        "amount": Kind.MONEY,
        "kind": Kind.WORD,
        "reversed_date": Kind.TIME,
        **_ANY_ROW,
    },
)
INQUIRIES = Table(
    "inquiries",
    ("borrower_id", "date", "institution_type"),
    ("borrower_id", "date", "institution_type"),
    {
        "borrower_id": Kind.ID,
        "inquiry_id": Kind.ID,
        "date": Kind.TIME,
        "institution_type": Kind.WORD,
        "institution_id": Kind.ID,
        "count": Kind.COUNT,
        "institutions": Kind.COUNT,
        **_ANY_ROW,
        "ledger_twin": Kind.COUNT,  # its place among identical inquiries, where an export's order cannot show it
    },
)
OUTCOMES = Table(
    "outcomes",
    ("borrower_id", "as_of"),
    ("borrower_id", "as_of"),
    {
        "borrower_id": Kind.ID,
        "as_of": Kind.TIME,
        "loan_id": Kind.ID,
        "due_date": Kind.DAY,
        **_TERMS,
        "overdue": Kind.FLAG,
        "defaulted": Kind.FLAG,
        **_ANY_ROW,
    },
)
TABLES = {table.name: table for table in (BORROWERS, REPAYMENTS, PAYMENTS, INQUIRIES, OUTCOMES)}

PAYMENT_KINDS = ("payment", "waiver", "write_off")
IS_STATUS = pl.col("days_overdue").is_not_null() & pl.col("paid_date").is_null()


def is_status(rows: pl.DataFrame) -> Flags:
    if rows["days_overdue"].null_count() == len(rows):
        return np.zeros(len(rows), bool)
    return rows.select(IS_STATUS).to_series().to_numpy()


def pack_extras(columns: pl.DataFrame) -> pl.Series:
    """Text columns, named as `column_name` gives them, as one JSON object a row: keys sorted, nulls left out."""
    if not columns.width:
        raise ValueError("There are no columns to pack.")
    return columns.select(_as_object(tuple(columns.columns))).to_series()


@lru_cache(maxsize=16)
def _as_object(names: tuple[str, ...]) -> pl.Expr:
    members = [
        pl.when(cell.is_not_null()).then(pl.struct(cell).struct.json_encode().str.slice(1).str.strip_suffix("}"))
        for cell in (pl.nth(names.index(name)) for name in sorted(names))
    ]
    joined = pl.concat_str(members, separator=",", ignore_nulls=True)
    return pl.when(joined != "").then("{" + joined + "}").alias("extras")


def unpack_extras(extras: pl.Series) -> pl.DataFrame:
    """The reverse of `pack_extras`. Without any extras, the frame has no columns."""
    if extras.null_count() == len(extras):
        return pl.DataFrame()
    columns = extras.str.json_decode(infer_schema_length=None).struct.unnest()
    return columns[sorted(columns.columns)]
