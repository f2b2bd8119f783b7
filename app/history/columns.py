"""Between Polars columns and NumPy arrays.

A Polars query costs about 0.1 ms however few its rows, and an event cannot pay for many. So rows stay in frames, and
the work on them is done on arrays, with these steps, which mostly need no query.
"""

from typing import Any

import numpy as np
import polars as pl

from app.kernels import Flags, Ints

_FEW = 1000  # up to this many texts, Python tells them apart sooner than Polars


def present(column: pl.Series) -> Flags:
    if column.null_count() in (0, len(column)):
        return np.full(len(column), not column.null_count())
    return column.is_not_null().to_numpy()


def filled(column: pl.Series, absent: Any) -> pl.Series:
    """`absent` in place of each null."""
    if not column.null_count():
        return column
    return column.zip_with(column == column, pl.Series([absent], dtype=column.dtype))  # `fill_null` is a query


def integers(column: pl.Series, absent: int) -> Ints:
    if column.null_count() == len(column):
        return np.full(len(column), absent)
    return filled(column if column.dtype == pl.Int64 else column.cast(pl.Int64), absent).to_numpy()


def coded(*columns: pl.Series) -> tuple[list[str], list[Ints]]:
    """The distinct texts of these columns in order, and each cell's place among them. Null counts as empty."""
    if sum(map(len, columns)) <= _FEW:
        cells = [column.to_list() for column in columns]
        texts = sorted({text or "" for text in set().union(*cells)})
        place = {None: 0} | {text: place for place, text in enumerate(texts)}
        return texts, [np.fromiter(map(place.__getitem__, column), np.int64, len(column)) for column in cells]
    distinct = pl.concat(column.unique() for column in columns).fill_null("").unique().sort()
    kinds = pl.Enum(distinct)
    return distinct.to_list(), [integers(column.cast(kinds).to_physical(), 0) for column in columns]


def starts(*columns: pl.Series | Ints | Flags) -> Flags:
    """In sorted rows without nulls: whether each differs from the one before in any of the columns."""
    size = len(columns[0])
    found = np.zeros(size, bool)
    found[:1] = True
    for column in columns if size > 1 else ():
        if isinstance(column, pl.Series):
            found[1:] |= (column.slice(1) != column.slice(0, size - 1)).to_numpy()
        else:
            found[1:] |= column[1:] != column[:-1]
    return found


def ends(*columns: Ints) -> Flags:
    begins = starts(*columns)
    return np.concatenate((begins[1:], begins[:1]))


def numbered(begins: Flags) -> Ints:
    """Each row's run, counted from 0."""
    runs: Ints = begins.cumsum() - 1
    return runs


def kept(rows: pl.DataFrame, wanted: Flags) -> pl.DataFrame:
    return rows if wanted.all() else rows[wanted.nonzero()[0].astype(np.uint32)]


def with_columns(rows: pl.DataFrame, **columns: pl.Series | Ints) -> pl.DataFrame:
    rows, names = rows.clone(), rows.columns
    for name, values in columns.items():
        column = values.alias(name) if isinstance(values, pl.Series) else pl.Series(name, values)
        if name in names:
            rows.replace_column(names.index(name), column)
        else:
            rows.hstack([column], in_place=True)
    return rows
