"""A whole portfolio in memory, as training reads it."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from app.history.calendar import now
from app.history.merge import merge
from app.history.packed import Histories, Packed
from app.history.packing import pack
from app.history.policy import Policy
from app.history.rows import OUTCOMES, Rows
from app.history.versions import current


@dataclass(frozen=True)
class Book:
    policy: Policy
    borrower_ids: Sequence[str]  # sorted; a borrower's place here is their index into `histories`
    histories: Histories
    outcomes: pl.DataFrame  # each one's current version, with that index as `borrower`

    @classmethod
    def of(cls, policy: Policy, packed: dict[str, Packed], live_outcomes: pl.DataFrame | None) -> "Book":
        ids = sorted(packed)
        outcomes = pl.DataFrame(schema=OUTCOMES.schema) if live_outcomes is None else current(live_outcomes)
        places = pl.DataFrame({"borrower_id": ids}, schema={"borrower_id": pl.String}).with_row_index("borrower")
        outcomes = outcomes.select(list(OUTCOMES.columns)).join(places, on="borrower_id")
        histories = Histories.of([packed[borrower_id] for borrower_id in ids])
        return cls(policy, ids, histories, outcomes.sort("borrower", "as_of", "loan_id"))

    @classmethod
    def from_rows(cls, rows: Rows, policy: Policy) -> "Book":
        """What importing these rows into an empty store would give."""
        live = merge({}, {name: sent for name, sent in rows.items() if len(sent)}, policy, now()).live
        sections = pack(live)
        ids = {borrower_id for table in live.values() for borrower_id in table["borrower_id"].unique()}
        packed = {borrower_id: Packed(**sections.get(borrower_id, {})) for borrower_id in ids}
        return cls.of(policy, packed, live.get("outcomes"))
