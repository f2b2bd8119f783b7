"""Many borrowers' rows, each as the ledger held them at a position of their own."""

from collections.abc import Iterator, Sequence

import polars as pl

from app.history.packed import Histories, Packed
from app.history.packing import pack
from app.history.rows import TABLES, Rows
from app.history.versions import live
from app.store import ledger
from app.store.database import Database, reading

LATEST = 2**62  # a position after all others
SCORED_TABLES = [name for name in TABLES if name != "outcomes"]  # those that a score can depend on
_ROWS_AT_ONCE = 500_000


def read_versions(database: Database, borrower_ids: Sequence[str]) -> Rows:
    with reading(database.ledger) as connection:
        return ledger.read_stored(connection, SCORED_TABLES, borrower_ids)


def shares(stored: Rows, borrower_ids: Sequence[str]) -> Iterator[slice]:
    """Runs of these ids whose rows fit in memory, though a borrower's are copied for each time that they occur."""
    owners = pl.concat([pl.Series("borrower_id", borrower_ids), *(rows["borrower_id"] for rows in stored.values())])
    sizes = dict(owners.value_counts().iter_rows())
    start = filled = 0
    for end, borrower_id in enumerate(borrower_ids, 1):
        filled += sizes[borrower_id]
        if filled >= _ROWS_AT_ONCE or end == len(borrower_ids):
            yield slice(start, end)
            start, filled = end, 0


def rows_at(stored: Rows, borrower_ids: Sequence[str], positions: Sequence[int]) -> Rows:
    """The live rows of borrower i at position i, as those of a borrower whose id is the number i."""
    wanted = pl.DataFrame({"borrower_id": borrower_ids, "until": positions}).with_row_index("copy")
    found = {}
    for name, rows in stored.items():
        then = (
            rows.join(wanted, on="borrower_id")
            .filter(pl.col("position") <= pl.col("until"))
            .sort("copy", "position", "version", maintain_order=True)
            # Two copies of one version must not pass for the part payments of a single one.
            .with_columns(
                borrower_id=pl.col("copy").cast(pl.String),
                version=pl.struct("copy", "position", "version").rle_id().cast(pl.Int32),
            )
        )
        if len(then):
            found[name] = live(then.drop("copy", "until"))
    return found


def histories_at(stored: Rows, borrower_ids: Sequence[str], positions: Sequence[int]) -> Histories:
    """Packed again from the rows, and not taken from the table of packed histories."""
    asked = list(zip(borrower_ids, positions, strict=True))
    distinct = list(dict.fromkeys(asked))
    sections = pack(rows_at(stored, *zip(*distinct, strict=True)))
    packed = {one: Packed(**sections.get(str(copy), {})) for copy, one in enumerate(distinct)}
    return Histories.of([packed[one] for one in asked])
