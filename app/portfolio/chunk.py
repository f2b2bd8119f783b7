"""Some borrowers as the ledger has them, set beside the rows that were just sent for them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from app.history.labels import Hindsight
from app.history.packed import Histories
from app.history.policy import Policy
from app.kernels import Ints


class Chunk:
    """Loans are numbered through the whole chunk."""

    def __init__(self, ids: Sequence[str], histories: Histories, policy: Policy, until: int) -> None:
        self.ids = ids  # sorted
        self.histories = histories
        self.hindsight = Hindsight(histories, policy, until)
        self.instalments = self.hindsight.instalments
        self.first_loans: Ints = np.cumsum([0, *(loans.count(b"\0") + 1 for loans in histories.loans)])
        self.instalment_loans: Ints = self.first_loans[self.hindsight.borrowers] + self.instalments["loan"]

        payments, offsets = histories.payments
        owners = np.repeat(np.arange(len(ids)), np.diff(offsets))
        newest = (np.diff(owners, append=-1) != 0) | (np.diff(payments["key"], append=-1) != 0)
        standing = newest & (payments["void"] == 0)
        self.payments = payments[standing]
        self.payment_loans: Ints = self.first_loans[owners[standing]] + self.payments["loan"]

    @cached_property
    def loans(self) -> pl.DataFrame:
        """Each loan's borrower_id and loan_id."""
        borrowers = pl.Series(self.ids, dtype=pl.String).gather(
            np.repeat(np.arange(len(self.ids)), np.diff(self.first_loans))
        )
        loan_ids = pl.Series(b"\0".join(self.histories.loans).decode().split("\0"))
        return pl.DataFrame({"borrower_id": borrowers, "loan_id": loan_ids.set(loan_ids == "", None)})

    def own_part(self, sent: pl.DataFrame) -> pl.DataFrame:
        """Of rows that are sorted by borrower, this chunk's."""
        start = sent["borrower_id"].search_sorted(self.ids[0], "left")
        return sent[start : sent["borrower_id"].search_sorted(self.ids[-1], "right")]


def loan_name(borrower_id: str, loan_id: str | None) -> str:
    return f"borrower {borrower_id!r}" + ("" if loan_id is None else f", loan {loan_id!r}")
