from typing import Annotated

import typer

from latecast.options import FOUND, CutOff

cli = typer.Typer()


@cli.command("monitor")
def monitor(
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
    cut_off: CutOff = None,
) -> None:
    """Check the stored scores for drift, and against what happened. Exits with 3 while an alarm stands."""
    from app.monitoring import board
    from app.monitoring.check import check
    from app.settings import Settings
    from app.store.database import Database
    from latecast.monitoring import print_report

    database = Database.open(Settings())
    report = check(database, cut_off)
    if cut_off is None:  # the page shows the models' own cut-offs
        board.post(database, report)
    if as_json:
        print(report.model_dump_json(indent=2))
    else:
        print_report(report)
    raise typer.Exit(FOUND if report.alarms else 0)
