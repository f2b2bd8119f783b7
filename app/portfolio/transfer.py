"""A portfolio into the ledger, and out of it again."""

from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

from app.errors import BadRows, Unavailable
from app.history.rows import TABLES, Rows
from app.models.reasons_wording import check_wordings
from app.portfolio.folder import Progress, no_progress, read_portfolio
from app.portfolio.summary import Summary, summarise
from app.portfolio.writing import write_chunks
from app.store import ledger
from app.store.database import reading, writing


def import_portfolio(
    engine: sa.Engine, folder: Path, *, replace: bool = False, check: bool = False, progress: Progress = no_progress
) -> Summary:
    """Store all of a portfolio or none. `check` does the same work, and then takes it back."""
    with reading(engine) as connection:
        stored = ledger.read_state(connection).policy
    portfolio = read_portfolio(folder, stored, progress)  # before the lock, so that events need not wait for this
    check_wordings(portfolio.policy)

    step = "Checking against the store" if check else "Storing"
    total, done = sum(map(len, portfolio.rows.values())), 0

    def advance(rows: int) -> None:
        nonlocal done
        done += rows
        progress(step, done / total)

    progress(step, 0)
    with writing(engine) as connection:
        if ledger.take_turn(connection).policy != stored:
            raise Unavailable("Another import changed the settings while these files were read. Run this one again.")
        ledger.save_policy(connection, portfolio.policy)
        try:
            receipt = ledger.append(connection, portfolio.rows, replace=replace, progress=advance)
        except BadRows as error:
            raise type(error)(error.faults, portfolio.sources) from None
        progress(step, 1)
        summary = summarise(connection, portfolio, receipt, progress)
        if check:
            connection.rollback()
    return summary


def export_portfolio(engine: sa.Engine, folder: Path, progress: Progress = no_progress) -> dict[str, int]:
    """Write the ledger as it stands at one moment. Returns the rows in each table."""
    with reading(engine) as connection:

        def chunks() -> Iterator[Rows]:
            borrowers = list(ledger.borrower_chunks(connection))
            for done, ids in enumerate(borrowers):
                progress("Exporting", done / len(borrowers))
                yield {name: ledger.read_rows(connection, name, ids) for name in TABLES}
            progress("Exporting", 1)

        return write_chunks(folder, chunks(), ledger.read_state(connection).policy)
