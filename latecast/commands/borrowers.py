from typing import Annotated

import typer

from latecast.options import FOUND
from latecast.tables import print_table

cli = typer.Typer()
group = typer.Typer(help="Export or erase one borrower, and keep legal holds.", no_args_is_help=True)
cli.add_typer(group, name="borrowers")

Borrower = Annotated[str, typer.Argument(help="The borrower's id.")]


@group.command("export")
def export(borrower: Borrower) -> None:
    """Print all that is held on a borrower, as JSON."""
    from app.monitoring.replay import bundles_of
    from app.settings import Settings
    from app.store.database import Database
    from app.store.dossier import dossier_of

    database = Database.open(Settings())
    print(dossier_of(database, bundles_of(database), borrower).model_dump_json(indent=2))


@group.command("erase")
def erase(borrower: Borrower) -> None:
    """Erase a borrower for good, and print the receipt. Exits with 3 if the receipt lists anything unfinished."""
    from app.settings import Settings
    from app.store import erasure
    from app.store.cache import HistoryCache
    from app.store.database import Database
    from app.store.registry import author

    settings = Settings()
    cache = HistoryCache(settings.redis_url) if settings.redis_url else None
    receipt = erasure.erase(Database.open(settings), cache, borrower, author())
    print(receipt.model_dump_json(indent=2))
    raise typer.Exit(0 if receipt.complete else FOUND)


@group.command("hold")
def hold(borrower: Borrower, reason: Annotated[str | None, typer.Option(help="Such as a case number.")] = None) -> None:
    """Keep a borrower from erasure, and their scores from the retention period."""
    from app.settings import Settings
    from app.store import holds
    from app.store.database import Database
    from app.store.registry import author

    placed = holds.place(Database.open(Settings()), borrower, author(), reason)
    print(f"{borrower!r} is under a legal hold, placed by {placed.placed_by} on {placed.placed_at[:10]}.")


@group.command("release")
def release(borrower: Borrower) -> None:
    """End a legal hold."""
    from app.settings import Settings
    from app.store import holds
    from app.store.database import Database

    holds.release(Database.open(Settings()), borrower)
    print(f"{borrower!r} is no longer under a legal hold.")


@group.command("holds")
def list_holds() -> None:
    """List the legal holds."""
    from app.settings import Settings
    from app.store import holds
    from app.store.database import Database

    listed = holds.listed(Database.open(Settings()))
    print_table(
        ("borrower", "placed", "by", "reason"),
        ((h.borrower_id, h.placed_at[:10], h.placed_by, h.reason) for h in listed),
    )


@cli.command("purge")
def purge() -> None:
    """Delete scores past the retention period, and rewrite the database's files without what has been deleted.

    Callers wait while a file is rewritten, so choose a quiet time.
    """
    from app.settings import Settings
    from app.store.database import Database
    from app.store.retention import expire_scores
    from app.store.scrubbing import scrub

    database = Database.open(Settings())
    print(f"Scores deleted as past the retention period: {expire_scores(database):,}.", flush=True)
    scrub(database, any_size=True)
    print("The database's files are rewritten.")
