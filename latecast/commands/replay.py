import sys
from typing import TYPE_CHECKING, Annotated

import typer

from latecast.options import FOUND

if TYPE_CHECKING:
    from app.store.database import Database

cli = typer.Typer()

SHOWN_CHARACTERS = 200


@cli.command("replay")
def replay(
    since: Annotated[str | None, typer.Option(help="Only scores made at or after this ISO date or time.")] = None,
    before: Annotated[str | None, typer.Option(help="Only scores made before this ISO date or time.")] = None,
    borrower: Annotated[str | None, typer.Option(help="Only this borrower's scores.")] = None,
    corrected: Annotated[
        bool, typer.Option("--corrected", help="Instead, list as CSV the scores that used a row since corrected.")
    ] = False,
) -> None:
    """Compute stored scores again from the ledger as it stood. Exits with 3 if any differs."""
    from app.errors import UnknownBorrower
    from app.history.calendar import calendar_of, now
    from app.scoring.contract import checked_time
    from app.settings import Settings
    from app.store import ledger
    from app.store.database import Database, reading

    database = Database.open(Settings())
    with reading(database.ledger) as connection:
        calendar = calendar_of(ledger.read_state(connection).policy.timezone)
        if borrower is not None and not ledger.read_versions(connection, [borrower]):
            raise UnknownBorrower(borrower)

    def instant(text: str | None, option: str, otherwise: int) -> int:
        try:
            return otherwise if text is None else max(calendar.instant(checked_time(text)), 0)
        except ValueError as error:
            raise typer.BadParameter(f"{error}.", param_hint=option) from None

    span = instant(since, "--since", 0), instant(before, "--before", now())
    (_list_corrected if corrected else _replay)(database, *span, borrower)


def _replay(database: "Database", start: int, end: int, borrower: str | None) -> None:
    from app.monitoring.replay import replay

    replayed = differing = 0
    for batch in replay(database, start, end, borrower):
        replayed += batch.scores
        differing += len({found.score_id for found in batch.differences})
        for score_id, borrower_id, field, *values in batch.differences:
            stored, again = (repr(value)[:SHOWN_CHARACTERS] for value in values)
            print(f"{score_id}  borrower {borrower_id!r}  {field}: stored {stored}, replayed {again}")
    print(f"Replayed {replayed:,} scores: {f'{differing:,} differ' if differing else 'no difference'}.")
    raise typer.Exit(FOUND if differing else 0)


def _list_corrected(database: "Database", start: int, end: int, borrower: str | None) -> None:
    from app.monitoring.corrections import COLUMNS, corrected_scores
    from app.portfolio.writing import write_csv

    listed = 0
    write_csv(COLUMNS.to_frame(), sys.stdout.buffer)
    for frame in corrected_scores(database, start, end, borrower):
        write_csv(frame, sys.stdout.buffer, header=False)
        listed += len(frame)
    sys.stdout.buffer.flush()
    print(f"Scores that used a row since corrected: {listed:,}.", file=sys.stderr)
