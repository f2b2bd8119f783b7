from typing import Annotated

import typer

cli = typer.Typer()


@cli.command("history")
def history(
    borrower: Annotated[str, typer.Argument(help="The borrower's id.")],
    as_of: Annotated[str | None, typer.Option(help="An ISO date or time. Default: now.")] = None,
) -> None:
    """Print a borrower's instalments and inquiries as they were known at a moment."""
    import json

    from app.scoring.history import read_history
    from app.settings import Settings
    from app.store.database import Database

    print(json.dumps(read_history(Database.open(Settings()), borrower, as_of), indent=2, ensure_ascii=False))
