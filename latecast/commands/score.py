import gc
from pathlib import Path
from typing import Annotated

import typer

cli = typer.Typer()


@cli.command("score")
def score(
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV file to write.")],
    requests: Annotated[
        Path | None, typer.Argument(help="Rows shaped like outcomes. Without them, every open loan is scored.")
    ] = None,
    as_of: Annotated[str | None, typer.Option(help="For rows that have no as_of. Default: now.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add each model's key factors as columns.")] = False,
    cluster: Annotated[str | None, typer.Option(help="A Dask scheduler's address. Default: this machine.")] = None,
) -> None:
    """Score many borrowers with the live model, in the order given."""
    gc.set_threshold(500_000)  # scoring leaves few cycles, and looking for them would take a tenth of its time
    from app.scoring.batch import score_file
    from app.settings import Settings
    from app.store.database import Database
    from app.tasks import tasks_on

    with tasks_on(cluster) as tasks:
        summary = score_file(Database.open(Settings()), requests, output, tasks, as_of=as_of, explain=explain)
    gc.freeze()  # or leaving would walk every library's objects
    print(f"Wrote {summary.scored:,} scores of model {summary.model_version} to {output}.")
    if summary.unknown:
        print(f"{summary.unknown:,} more rows name an unknown borrower, and have no probability. Ids are exact text.")
    if requests is None and not summary.scored:
        print(f"No loan is open {f'as of {as_of}' if as_of else 'now. For an earlier day, give --as-of'}.")
