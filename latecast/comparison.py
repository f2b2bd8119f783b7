"""`latecast models compare`."""

from pathlib import Path
from typing import Annotated

import typer

from latecast.options import CutOff


def compare(
    challenger: Annotated[str | None, typer.Argument(help="Default: the one in shadow, or else the newest.")] = None,
    champion: Annotated[str | None, typer.Option(help="Default: the live model.")] = None,
    cut_off: CutOff = None,
    output: Annotated[Path | None, typer.Option(help="A CSV file for the borrowers who would swap sides.")] = None,
) -> None:
    """Compare two versions on the stored scores' outcomes, and see who would swap sides at a cut-off."""
    import polars as pl

    from app.monitoring import comparison
    from app.portfolio.writing import write_csv
    from app.settings import Settings
    from app.store.database import Database
    from latecast.monitoring import print_comparison

    database = Database.open(Settings())
    ours, theirs = comparison.contenders(database, champion, challenger)
    compared = comparison.compare(database, ours, theirs, cut_off)
    print(f"Champion {ours.version}, challenger {theirs.version}.")
    for found in compared:
        print_comparison(found)
    if output:
        write_csv(pl.concat(found.swaps for found in compared), output)
