"""What was known of borrowers at given moments: the one input of every feature."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from app.history.records import NO_DAY, NO_LOAN
from app.history.words import NO_WORD
from app.kernels import Flags, Floats, Ints, Records, spans


@dataclass(frozen=True, slots=True)
class Moments:
    """A batch in flat arrays. Moment i owns `instalments[instalment_offsets[i]:instalment_offsets[i + 1]]`."""

    asked: Records  # one MOMENT each
    instalments: Records  # INSTALMENT, by due date, loan and instalment
    instalment_offsets: Ints
    # A row for each instalment and a column for each of the policy's `indicators`. A cell is a number or a word,
    # and is NaN and NO_WORD until the instalment is settled.
    indicator_numbers: Floats
    indicator_words: Ints
    inquiries: Records  # INQUIRY, oldest first
    inquiry_offsets: Ints
    background: Sequence[dict[str, str]]  # by column name; numbers are written with a decimal point
    # What one feature has worked out from these moments, and others need too.
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.asked)

    def instalments_of(self, moment: int) -> Records:
        return self.instalments[self.instalment_offsets[moment] : self.instalment_offsets[moment + 1]]

    def inquiries_of(self, moment: int) -> Records:
        return self.inquiries[self.inquiry_offsets[moment] : self.inquiry_offsets[moment + 1]]

    def take(self, picks: Ints) -> "Moments":
        instalments, instalment_offsets = spans(self.instalment_offsets, picks)
        inquiries, inquiry_offsets = spans(self.inquiry_offsets, picks)
        return Moments(
            self.asked[picks],
            np.take(self.instalments, instalments),
            instalment_offsets,
            self.indicator_numbers[instalments],
            self.indicator_words[instalments],
            self.inquiries[inquiries],
            inquiry_offsets,
            [self.background[pick] for pick in picks.tolist()],
        )

    def without_terms(self, blank: Flags) -> "Moments":
        """The same moments, the flagged ones asking about no repayment in particular."""
        asked = self.asked.copy()
        for term, nothing in _NO_TERMS.items():
            asked[term][blank] = nothing
        return replace(self, asked=asked)


_NO_TERMS = {
    "principal": np.nan,
    "due_amount": np.nan,
    "loan": NO_LOAN,
    "due_day": NO_DAY,
    "product": NO_WORD,
    "lender": NO_WORD,
    "instalment": -1,
}
