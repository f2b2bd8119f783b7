"""Packs live rows, many borrowers at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from app.history.columns import coded, filled, integers, numbered, present, starts
from app.history.packed import ALWAYS, CELL, INQUIRY_ROW, INSTALMENT_ROW, NEVER, NO_AMOUNT, PAYMENT_ROW
from app.history.records import NO_KEY
from app.history.rows import PAYMENT_KINDS, Rows, is_status, unpack_extras
from app.history.versions import PART_ORDER, Versions, joined
from app.history.words import plain_word, word_code
from app.kernels import Ints, Records

# The tables that are packed together, and the fields of `Packed` that they fill.
GROUPS = {
    ("repayments", "payments"): ("instalments", "cells", "payments", "loan_ids", "loan_words"),
    ("inquiries",): ("inquiries", "inquiry_words"),
    ("borrowers",): ("background",),
    ("outcomes",): (),
}

Sections = Iterator[tuple[str, list[bytes]]]  # a field of `Packed`, and each borrower's bytes for it


def pack(live: Rows) -> dict[str, dict[str, bytes]]:
    """For each borrower, the fields of `Packed` that these tables fill. They must be whole `GROUPS`."""
    packed: dict[str, dict[str, bytes]] = defaultdict(dict)
    packers = {"repayments": _loans, "inquiries": _inquiries, "borrowers": _background}  # by a group's first table
    for group, fields in GROUPS.items():
        if fields and (tables := {name: live[name] for name in group if name in live}):
            ids, places = coded(*(rows["borrower_id"] for rows in tables.values()))
            owned = {
                name: _Owned(rows, owners, len(ids))
                for (name, rows), owners in zip(tables.items(), places, strict=True)
            }
            for field, blobs in packers[group[0]](owned):
                for borrower_id, blob in zip(ids, blobs, strict=True):
                    packed[borrower_id][field] = blob
    return packed


class _Owned:
    """One table's live rows, and whose each is."""

    def __init__(self, rows: pl.DataFrame, owners: Ints, borrowers: int) -> None:
        self.rows = rows
        self.owners = owners
        self.borrowers = borrowers  # in the whole group
        self.offsets = owners.searchsorted(np.arange(borrowers + 1))
        self.void = rows["void"].to_numpy()

    def numbers(self, column: str, absent: int = NEVER) -> Ints:
        return integers(self.rows[column], absent)

    def within_borrower(self, count: Ints) -> Ints:
        """A running count, started again from 0 at each borrower."""
        return count - count[self.offsets[self.owners]]

    def keys(self) -> Ints:
        return self.within_borrower(numbered(starts(self.owners, self.rows["name"])))

    def known_from(self, own_time: str) -> Ints:
        return np.maximum(
            self.numbers("recorded_at", ALWAYS), np.where(self.void, ALWAYS, self.numbers(own_time, ALWAYS))
        )

    def vocabulary(self, *columns: pl.Series) -> tuple[list[Ints], list[bytes]]:
        """Each column's word codes, and each borrower's words."""
        words, places = coded(*columns)
        codes = np.array([word_code(word) for word in words])
        _, blobs = _lists(words, [self.owners * len(words) + column for column in places], self.borrowers)
        return [codes[column] for column in places], blobs


def _loans(tables: dict[str, _Owned]) -> Sections:
    loan_ids, places = coded(*(table.rows["loan_id"] for table in tables.values()))
    pairs = [table.owners * len(loan_ids) + own for table, own in zip(tables.values(), places, strict=True)]
    distinct, blobs = _lists(loan_ids, pairs, next(iter(tables.values())).borrowers)
    yield "loan_ids", blobs
    # A loan's number is its place after its borrower's first.
    ranks = np.arange(len(distinct)) - distinct.searchsorted(distinct - distinct % len(loan_ids))
    loans = {name: ranks[distinct.searchsorted(own)] for name, own in zip(tables, pairs, strict=True)}
    if "repayments" in tables:
        yield from _instalments(tables["repayments"], loans["repayments"])
    if "payments" in tables:
        yield "payments", _payments(tables["payments"], loans["payments"], tables.get("repayments"))


def _instalments(table: _Owned, loans: Ints) -> Sections:
    rows, versions = table.rows, Versions.of(table.rows)
    keys, originals = versions.keys[versions.of_row], starts(versions.keys)
    due_days, paid_at, status = table.numbers("due_date"), table.numbers("paid_date"), is_status(rows)
    first_due = due_days[versions.offsets[:-1][originals]][keys]
    order = _part_order(rows, versions)
    # By borrower, and by the due date that each instalment had at first. Rows move only within their borrower.
    order = order[((table.owners << 32) + first_due).argsort(kind="stable")]

    cells, counts, texts = _cells(rows["extras"], order)
    cell_offsets = np.concatenate(([0], counts.cumsum()))
    (products, lenders, *_), words = table.vocabulary(rows["product"], rows["lender"], *texts)
    records = _records(
        INSTALMENT_ROW,
        # On an instalment's first version, `recorded_at` dates only the payment.
        known_from=np.where(~originals[versions.of_row] | status | table.void, table.numbers("dated", ALWAYS), ALWAYS),
        start_at=table.numbers("start_date"),
        arrived_at=table.numbers("ledger_arrival"),
        principal=table.numbers("principal", NO_AMOUNT),
        due_amount=table.numbers("due_amount", NO_AMOUNT),
        paid_at=paid_at,
        paid_known_from=np.maximum(paid_at, table.numbers("recorded_at", ALWAYS)),
        paid_amount=table.numbers("paid_amount", NO_AMOUNT),
        cancelled_at=np.minimum.reduceat(table.numbers("cancelled_date"), versions.offsets[:-1])[versions.of_row],
        key=table.within_borrower(keys),
        loan=loans,
        due_day=due_days,
        reported_days=np.where(status, np.maximum(table.numbers("days_overdue", 0), 0), -1),
        product=products,
        lender=lenders,
        void=table.void,
    ).take(order)
    records["first_cell"] = table.within_borrower(cell_offsets[:-1])
    records["cells"] = counts
    records["starts_version"] = starts(versions.of_row[order])
    yield "instalments", _split(records, table.offsets)
    yield "cells", _split(cells, cell_offsets[table.offsets])
    yield "loan_words", words


def _part_order(rows: pl.DataFrame, versions: Versions) -> Ints:
    """Every row's place, with the part payments of each version in an order that does not depend on their arrival."""
    order = np.arange(len(rows))
    if len(versions.keys) < len(rows):
        parts = (np.diff(versions.offsets) > 1)[versions.of_row]
        ranks = [versions.of_row[parts]]
        for column in (rows[name] for name in PART_ORDER[:-1] if rows[name].null_count() < len(rows)):
            if column.dtype == pl.String:
                ranks.append(integers(column.filter(parts).rank("dense"), NEVER))
            else:
                ranks.append(integers(column, NEVER)[parts])
        order[parts] = order[parts][np.lexsort(ranks[::-1])]
    return order


def _cells(extras: pl.Series, order: Ints) -> tuple[Records, Ints, list[pl.Series]]:
    """The cells that hold something, row by row in this order; how many each row has; and each column's words."""
    if extras.null_count() == len(extras):
        return np.zeros(0, CELL), np.zeros(len(extras), np.int64), []
    columns = unpack_extras(extras[order])
    cells = np.zeros((len(extras), columns.width), CELL)
    texts = []
    for index, column in enumerate(columns):
        numbers = column.cast(pl.Float32, strict=False).to_numpy()
        is_number = np.isfinite(numbers)
        cells["column"][:, index] = present(column) * word_code(column.name)
        cells["number"][:, index] = np.where(is_number, numbers, np.nan)
        if is_number.sum() + column.null_count() < len(column):
            written, (places,) = coded(column.set(pl.Series(is_number), None))
            words = [plain_word(text) for text in written]
            texts.append(pl.Series(words)[places])
            cells["word"][:, index] = np.array([word_code(word) for word in words])[places]
    held = cells["column"] != 0
    return cells[held], held.sum(axis=1), texts


def _payments(table: _Owned, loans: Ints, instalments: _Owned | None) -> list[bytes]:
    kinds, (places,) = coded(table.rows["kind"])
    records = _records(
        PAYMENT_ROW,
        known_from=table.known_from("paid_date"),
        paid_at=table.numbers("paid_date"),
        amount=table.numbers("amount", 0),
        reversed_at=table.numbers("reversed_date"),
        key=table.keys(),
        loan=loans,
        instalment=_named_keys(table, instalments),
        kind=np.array([PAYMENT_KINDS.index(kind) for kind in kinds])[places],
        void=table.void,
    )
    return _split(records, table.offsets)


def _named_keys(payments: _Owned, instalments: _Owned | None) -> Ints | int:
    """The key of the instalment that each payment names."""
    if instalments is None or payments.rows["instalment"].null_count() == len(payments.rows):
        return NO_KEY
    names, (own, named) = coded(instalments.rows["name"], joined(payments.rows["loan_id"], payments.rows["instalment"]))
    held, wanted = instalments.owners * len(names) + own, payments.owners * len(names) + named
    nearest = np.minimum(held.searchsorted(wanted), len(held) - 1)
    return np.where(held[nearest] == wanted, instalments.keys()[nearest], NO_KEY)


def _inquiries(tables: dict[str, _Owned]) -> Sections:
    table = tables["inquiries"]
    rows, institutions = table.rows, table.numbers("institutions", 1)
    counts = np.where(present(rows["count"]), table.numbers("count"), institutions)
    unnamed = np.where(present(rows["institutions"]), institutions, counts)
    (types, names), words = table.vocabulary(rows["institution_type"], rows["institution_id"])
    records = _records(
        INQUIRY_ROW,
        known_from=table.known_from("date"),
        at=table.numbers("date"),
        key=table.keys(),
        institution_type=types,
        institution=names,
        count=np.where(table.void, 0, counts),
        institutions=np.where(present(rows["institution_id"]), 1, unnamed),
    )
    yield "inquiries", _split(records, table.offsets)
    yield "inquiry_words", words


def _background(tables: dict[str, _Owned]) -> Sections:
    table = tables["borrowers"]
    extras = filled(table.rows["extras"], "{}").to_list()
    said = zip(table.numbers("recorded_at", ALWAYS).tolist(), table.void.tolist(), extras, strict=True)
    versions = [f"[{known_from},{'{}' if void else columns}]" for known_from, void, columns in said]
    yield "background", [f"[{','.join(own)}]".encode() for own in _pieces(versions, table.offsets)]


def _records(dtype: np.dtype[np.void], known_from: Ints, **fields: Any) -> Records:
    records = np.zeros(len(known_from), dtype)
    records["known_from"] = known_from
    for name, values in fields.items():
        records[name] = values
    return records


def _pieces(whole: Any, offsets: Ints) -> Iterator[Any]:
    bounds = offsets.tolist()
    return map(whole.__getitem__, map(slice, bounds, bounds[1:]))


def _split(records: Records, offsets: Ints) -> list[bytes]:
    return list(_pieces(records.tobytes(), offsets * records.itemsize))


def _lists(texts: list[str], pairs: Sequence[Ints], borrowers: int) -> tuple[Ints, list[bytes]]:
    """Of pairs `borrower * len(texts) + text`: each once in order, and each borrower's texts with a NUL between."""
    ordered = np.sort(np.concatenate(pairs))
    distinct = ordered[starts(ordered)]
    listed = list(map(texts.__getitem__, (distinct % len(texts)).tolist()))
    offsets = distinct.searchsorted(np.arange(borrowers + 1) * len(texts))
    return distinct, ["\0".join(own).encode() for own in _pieces(listed, offsets)]
