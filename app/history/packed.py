"""A borrower's live rows as bytes that kernels read without parsing, and a batch of them as flat arrays.

The database stores this layout. A change to it needs a migration that packs every history again from its rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from app.history.words import word_code
from app.kernels import Ints, Records

ALWAYS = -(2**62)
NEVER = 2**62
NO_AMOUNT = -(2**62)

# In each kind, a row's versions stand together under one `key`, oldest first. The last one known wins.
INSTALMENT_ROW = np.dtype(
    [
        ("known_from", "<i8"),
        ("start_at", "<i8"),  # NEVER without a start date
        ("arrived_at", "<i8"),
        ("principal", "<i8"),
        ("due_amount", "<i8"),
        ("paid_at", "<i8"),
        ("paid_known_from", "<i8"),
        ("paid_amount", "<i8"),
        ("cancelled_at", "<i8"),
        ("key", "<i4"),  # the instalment's rank by loan id and name
        ("loan", "<i4"),
        ("due_day", "<i4"),
        ("reported_days", "<i4"),  # a status row's days overdue; otherwise -1
        ("product", "<u4"),
        ("lender", "<u4"),
        ("first_cell", "<i4"),
        ("cells", "<i2"),
        ("starts_version", "?"),  # otherwise one more part payment of the version before
        ("void", "?"),
    ],
    align=True,
)
CELL = np.dtype([("column", "<u4"), ("word", "<u4"), ("number", "<f4")])
PAYMENT_ROW = np.dtype(
    [
        ("known_from", "<i8"),
        ("paid_at", "<i8"),
        ("amount", "<i8"),
        ("reversed_at", "<i8"),
        ("key", "<i4"),
        ("loan", "<i4"),
        ("instalment", "<i4"),  # the key of the instalment that it names, or NO_KEY
        ("kind", "<i2"),  # index into PAYMENT_KINDS
        ("void", "<i2"),
    ],
    align=True,
)
INQUIRY_ROW = np.dtype(
    [
        ("known_from", "<i8"),
        ("at", "<i8"),
        ("key", "<i4"),
        ("institution_type", "<u4"),
        ("institution", "<u4"),
        ("count", "<i4"),  # 0 for a void
        ("institutions", "<i8"),
    ],
    align=True,
)


class Packed(NamedTuple):
    instalments: bytes = b""
    cells: bytes = b""  # the other columns of repayments
    payments: bytes = b""
    inquiries: bytes = b""
    loan_ids: bytes = b""  # texts, with a NUL between them; an empty one stands for rows without a loan_id
    loan_words: bytes = b""  # the texts behind the word codes
    inquiry_words: bytes = b""
    background: bytes = b""  # JSON: [[known from, columns], ...]


class Section(NamedTuple):
    """Borrower i's records are `records[offsets[i]:offsets[i + 1]]`."""

    records: Records
    offsets: Ints

    @classmethod
    def of(cls, blobs: Sequence[bytes], dtype: np.dtype[np.void]) -> "Section":
        size = dtype.itemsize
        offsets = [end // size for end in accumulate(map(len, blobs), initial=0)]
        return cls(np.frombuffer(b"".join(blobs), dtype), np.array(offsets, np.int64))


@dataclass(frozen=True, slots=True)
class Histories:
    instalments: Section
    cells: Section
    payments: Section
    inquiries: Section
    loans: Sequence[bytes]
    texts: Sequence[bytes]
    background: Sequence[bytes]

    @classmethod
    def of(cls, packed: Sequence[Packed]) -> "Histories":
        sections = zip(*packed, strict=True) if packed else [()] * len(Packed._fields)
        instalments, cells, payments, inquiries, loans, loan_words, inquiry_words, background = sections
        return cls(
            Section.of(instalments, INSTALMENT_ROW),
            Section.of(cells, CELL),
            Section.of(payments, PAYMENT_ROW),
            Section.of(inquiries, INQUIRY_ROW),
            loans,
            loan_words + inquiry_words,
            background,
        )

    def __len__(self) -> int:
        return len(self.loans)

    def loan_ids(self, borrower: int) -> list[str | None]:
        return [loan_id or None for loan_id in self.loans[borrower].decode().split("\0")]

    def words(self) -> dict[int, str]:
        """The text behind each word code in these histories."""
        words = {word for texts in set(self.texts) for word in texts.decode().split("\0") if word}
        return {word_code(word): word for word in sorted(words)}
