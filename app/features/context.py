"""What surrounds a question: the repayment asked about, what else is open, and the borrower's background."""

import math
import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np

from app.features.cube.axes import FREE_TEXT_WORDS
from app.features.topics import Input, Topic
from app.history.calendar import month_of
from app.history.moments import Moments
from app.history.policy import Policy
from app.history.records import NO_DAY, OPEN, PAID, REPORTED
from app.history.words import NO_WORD, plain_word, word_code
from app.kernels import Flags, Floats, Ints, Records, inline, kernel

MOST_FLAGS = 24  # for one column; rarer values share "none of these"
LEAST_CASES = 20
LARGEST = float(np.finfo(np.float32).max)

OVERDUE_EVER = Input("now.overdue_repayments", "Overdue repayments in the whole history", Topic.LATENESS)

# In the order that `_standing` writes them.
STANDING = (
    Input("terms.days_until_due", "Days until the repayment is due", Topic.TERMS),
    Input("terms.due_amount", "The amount due", Topic.TERMS),
    Input("terms.principal", "The loan's principal", Topic.TERMS),
    Input("terms.amount_to_principal", "The amount due, as a share of the principal", Topic.TERMS),
    Input("terms.amount_to_last", "The amount due, against that of the last repayment", Topic.TERMS),
    Input("terms.amount_to_largest", "The amount due, against the largest one repaid", Topic.TERMS),
    Input("terms.principal_to_last", "The principal, against that of the last repayment's loan", Topic.TERMS),
    Input("terms.principal_to_largest", "The principal, against the largest of earlier repayments", Topic.TERMS),
    Input("terms.repayments_before", "Earlier repayments on the same loan", Topic.TERMS),
    Input("terms.share_paid", "The share of the repayment that is already paid", Topic.TERMS),
    Input("terms.due_before", "What other loans have due by the same day", Topic.TERMS),
    Input("now.days_behind", "The most days that anything is overdue now", Topic.LATENESS),
    Input("now.overdue_owed", "The amount that is overdue now", Topic.LATENESS),
    Input("now.other_loans", "Other loans being repaid", Topic.ACTIVITY),
    Input("now.other_principal", "The principal of other loans being repaid", Topic.AMOUNTS),
    Input("now.repayments", "Repayments in the whole history", Topic.ACTIVITY),
    Input("now.days_since_first", "Days since the first repayment was due", Topic.ACTIVITY),
    Input("now.days_since_last", "Days since the last repayment was due", Topic.ACTIVITY),
    # Two marks a quarter of a month apart place a due date against any payday.
    Input("terms.days_from_1st", "Days between the due date and the nearest 1st of a month", Topic.TERMS),
    Input("terms.days_from_8th", "Days between the due date and the nearest 8th of a month", Topic.TERMS),
    OVERDUE_EVER,
)
_ASKED_WORDS = ("product", "lender")


class Context:
    """The standing columns, then flags for the product and lender, then each background column's number and flags."""

    def __init__(self, fields: Sequence[Mapping[str, Any]]) -> None:
        self._fields = fields
        self._background = tuple(field["name"] for field in fields[len(_ASKED_WORDS) :])
        columns = list(STANDING)
        sources: list[tuple[int, int]] = []  # a field, and the word that is flagged; NO_WORD for its number
        for index, field in enumerate(fields):
            asked = index < len(_ASKED_WORDS)
            name = f"{'terms' if asked else 'background'}.{field['name']}"
            subject = f"The {'loan' if asked else 'borrower'}'s {field['name'].replace('_', ' ')}"
            topic, column = (Topic.TERMS, None) if asked else (Topic.BACKGROUND, field["name"])
            if field["numeric"]:
                columns.append(Input(name, subject, topic, column))
                sources.append((index, NO_WORD))
            for word in field["flags"]:
                columns.append(Input(f"{name}={word}", f"{subject} is {word}", topic, column))
                sources.append((index, word_code(word)))
        self.columns: Sequence[Input] = columns
        self._sources = np.array(sources, np.int64).reshape(-1, 2)
        self._numeric = np.array([field["numeric"] for field in fields])
        self._seen = [np.array(field["seen"], np.int64) for field in fields]
        self._seen_offsets = np.cumsum([0, *map(len, self._seen)])
        self._seen_codes = np.concatenate(self._seen)

    @classmethod
    def learn(cls, moments: Moments, policy: Policy, words: Mapping[int, str]) -> Self:
        borrowers = moments.asked["borrower"]
        fields = [_field(name, moments.asked[name], borrowers, words, numeric=False) for name in _ASKED_WORDS]
        for name in policy.background:
            texts = [row.get(name) for row in moments.background]
            spellings = {int(_cell(text)[1]): plain_word(text) for text in set(texts) if text}
            numeric = any(not math.isnan(_cell(text)[0]) for text in set(texts))
            codes = np.array([_cell(text)[1] for text in texts], np.int64)
            fields.append(_field(name, codes, borrowers, spellings, numeric=numeric))
        return cls(fields)

    def to_dict(self) -> dict[str, Any]:
        return {"fields": list(self._fields)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["fields"])

    def values(self, moments: Moments) -> Floats:
        out = np.empty((len(moments), len(self.columns)), np.float32)
        _fill(moments.asked, moments.instalments, moments.instalment_offsets, self._cells(moments), self._sources, out)
        return out

    def unseen(self, moments: Moments) -> Flags:
        return _unseen(moments.asked, self._cells(moments), self._numeric, self._seen_codes, self._seen_offsets)

    def _cells(self, moments: Moments) -> Floats:
        """A row for each moment: each background column's number and word code, side by side."""
        names = self._background
        cells: Floats | None = moments.memo.get(names)
        if cells is None:
            joined = b"".join([_cell_bytes(row.get(name)) for row in moments.background for name in names])
            cells = moments.memo[names] = np.ndarray((len(moments), 2 * len(names)), np.float64, joined)
        return cells


def common_words(codes: Ints, words: Mapping[int, str]) -> tuple[list[str], list[int]]:
    """The words that are common enough for a flag of their own, and the codes of all that were met.

    In free text nearly every value is new, which is no news: it gives no codes.
    """
    met, counts = np.unique(codes[codes != NO_WORD], return_counts=True)
    ranked = np.argsort(-counts, kind="stable")[:MOST_FLAGS]
    common = met[ranked[counts[ranked] >= LEAST_CASES]].tolist()
    return [words[code] for code in common if code in words], met.tolist() if len(met) <= FREE_TEXT_WORDS else []


def _field(name: str, codes: Ints, borrowers: Ints, words: Mapping[int, str], *, numeric: bool) -> dict[str, Any]:
    # Each borrower counts once, so that a value of one borrower with many samples is never written into a model.
    flags, seen = common_words(np.unique(borrowers.astype(np.int64) << 32 | codes) & 0xFFFFFFFF, words)
    return {"name": name, "numeric": numeric, "flags": flags, "seen": seen}


@lru_cache(maxsize=2**16)
def _cell_bytes(text: str | None) -> bytes:
    return struct.pack("dd", *_cell(text))


@lru_cache(maxsize=4096)
def _cell(text: str | None) -> tuple[float, float]:
    """A background value as a number, or else as a word code."""
    if text is None:
        return math.nan, NO_WORD
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    return (number, NO_WORD) if abs(number) <= LARGEST else (math.nan, word_code(plain_word(text)))


@inline
def ratio(amount: float, base: float) -> float:
    return amount / base if base > 0 else np.nan


@inline
def _days_from_a_first(day: int) -> int:
    days = 0
    while month_of(day - days - 1) == month_of(day + days):
        days += 1
    return days


@inline
def _standing(asked: Any, instalments: Records, out: Floats) -> None:
    # An application is not in the ledger, while a training sample's loan is, with its whole schedule. So that the
    # two look alike, the asked-about loan counts only by its past repayments, and other loans once they have one.
    steps = overdue = same_loan = other_loans = 0
    overdue_owed = due_before = other_principal = largest_amount = largest_principal = 0.0
    first = last = -1
    loans = 0
    for row in instalments:
        loans = max(loans, row.loan + 1)
    stage = np.zeros(loans + 1, np.int8)  # 1 once a loan has a step, 2 once counted; the last is for NO_LOAN
    for index, row in enumerate(instalments):
        if row.step:
            steps, overdue = steps + 1, overdue + (row.overdue == 1)
            first, last = first if first >= 0 else index, index
            same_loan += row.loan == asked.loan and asked.loan >= 0
            stage[max(row.loan, -1)] = max(stage[max(row.loan, -1)], 1)
            if row.state in (PAID, REPORTED) and row.due_amount > largest_amount:
                largest_amount = row.due_amount
            if row.principal > largest_principal:
                largest_principal = row.principal
        if not row.current:
            continue
        if row.overdue == 1 and row.owed > 0:
            overdue_owed += row.owed
        if index == asked.instalment or (row.loan == asked.loan and asked.loan >= 0):
            continue
        if row.state == OPEN and row.due_day <= asked.due_day and row.owed > 0:
            due_before += row.owed
        if stage[max(row.loan, -1)] == 1:
            stage[max(row.loan, -1)] = 2
            other_loans += 1
            if row.principal > 0:
                other_principal += row.principal

    out[:] = np.nan
    out[1], out[2] = asked.due_amount, asked.principal
    out[3] = ratio(asked.due_amount, asked.principal)
    out[5] = ratio(asked.due_amount, largest_amount)
    out[7] = ratio(asked.principal, largest_principal)
    if asked.due_day != NO_DAY:
        out[0], out[8], out[9], out[10] = asked.due_day - asked.today, same_loan, 0, due_before
        out[18], out[19] = _days_from_a_first(asked.due_day), _days_from_a_first(asked.due_day - 7)
        if asked.instalment >= 0 and instalments[asked.instalment].paid_amount > 0:
            out[9] = ratio(instalments[asked.instalment].paid_amount, instalments[asked.instalment].due_amount)
    out[11], out[12], out[13], out[14], out[15] = asked.days_behind, overdue_owed, other_loans, other_principal, steps
    out[20] = overdue
    if steps:
        out[4] = ratio(asked.due_amount, instalments[last].due_amount)
        out[6] = ratio(asked.principal, instalments[last].principal)
        out[16], out[17] = asked.today - instalments[first].due_day, asked.today - instalments[last].due_day


@inline
def _read(asked: Any, cells: Floats, field: int) -> tuple[float, int]:
    if field < 2:
        return np.nan, int(asked.lender if field else asked.product)
    return cells[2 * field - 4], int(cells[2 * field - 3])


@kernel
def _fill(asked: Records, instalments: Records, offsets: Ints, cells: Floats, sources: Ints, out: Floats) -> None:
    start = out.shape[1] - len(sources)
    for moment in range(len(asked)):
        _standing(asked[moment], instalments[offsets[moment] : offsets[moment + 1]], out[moment, :start])
        for column in range(len(sources)):
            number, word = _read(asked[moment], cells[moment], sources[column, 0])
            if sources[column, 1] == NO_WORD or (word == NO_WORD and np.isnan(number)):
                out[moment, start + column] = number
            else:
                out[moment, start + column] = word == sources[column, 1]


@kernel
def _unseen(asked: Records, cells: Floats, numeric: Flags, seen: Ints, offsets: Ints) -> Flags:
    found = np.zeros(len(asked), np.bool_)
    for field in range(len(numeric)):
        known = seen[offsets[field] : offsets[field + 1]]
        if not len(known) and not numeric[field]:
            continue  # it was always empty, or free text
        for moment in range(len(asked)):
            number, word = _read(asked[moment], cells[moment], field)
            if word != NO_WORD:
                found[moment] |= not is_among(word, known)
            elif not np.isnan(number):
                found[moment] |= not numeric[field]
    return found


@inline
def is_among(word: int, known: Ints) -> bool:
    """`known` is sorted."""
    place = np.searchsorted(known, word)
    return bool(place < len(known) and known[place] == word)
