from pathlib import Path
from typing import Annotated

import typer

cli = typer.Typer()


@cli.command("backup")
def backup(folder: Annotated[Path, typer.Argument(help="A folder that does not exist yet.")]) -> None:
    """Copy a SQLite store, also while it serves. To restore, use a copy of the folder as LATECAST_HOME."""
    from app.settings import Settings
    from app.store.backup import back_up
    from app.store.database import Database

    back_up(Database.open(Settings()), folder)
    print(f"Backed up to {folder}.")
