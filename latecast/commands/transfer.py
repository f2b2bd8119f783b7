import gc
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

import typer

cli = typer.Typer()


@cli.command("import")
def import_(
    folder: Annotated[Path, typer.Argument(help="A folder of tables, with an optional latecast.toml.")],
    check: Annotated[bool, typer.Option("--check", help="Check and sum up, but store nothing.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Let a resent instalment replace its stored payments.")
    ] = False,
) -> None:
    """Check a portfolio and merge it into the store: all of it or none."""
    _collect_less()
    from app.portfolio.report import describe
    from app.portfolio.transfer import import_portfolio
    from app.settings import Settings
    from app.store.database import Database

    gc.freeze()  # or leaving would walk every library's objects
    with closing(Database.open(Settings())) as database, _progress() as progress:
        summary = import_portfolio(database.ledger, folder, replace=replace, check=check, progress=progress)
    _say(f"{describe(summary)}\n\n{'Checked. Nothing was stored.' if check else 'Imported.'}")


@cli.command("export")
def export(folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]) -> None:
    """Write the stored portfolio as clean CSV files, with its settings."""
    _collect_less()
    from app.portfolio.transfer import export_portfolio
    from app.settings import Settings
    from app.store.database import Database

    gc.freeze()  # or leaving would walk every library's objects
    with closing(Database.open(Settings())) as database, _progress() as progress:
        counts = export_portfolio(database.ledger, folder, progress)
    tables = ", ".join(f"{name}.csv ({count:,})" for name, count in counts.items())
    _say(f"Wrote {folder}: {tables or 'the store has no rows, so only'}{' and' * bool(tables)} latecast.toml.")


def _collect_less() -> None:
    """Rows pass as millions of short-lived tuples, which would set off a search for cycles again and again."""
    gc.set_threshold(1_000_000)


def _say(text: str) -> None:
    """The work is done by now, so a letter that the terminal lacks must not end in an error."""
    print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))


@contextmanager
def _progress() -> Iterator[Callable[[str, float], None]]:
    """A bar for each step on a terminal. A log gets a line when a step starts, and then one every few seconds."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TaskID

    console = Console(stderr=True)
    bars = Progress(console=console, transient=True)
    tasks: dict[str, TaskID] = {}
    logged: dict[str, float] = {}

    def draw(step: str, share: float) -> None:
        if step not in tasks:
            tasks[step] = bars.add_task(escape(step), total=1)
        bars.update(tasks[step], completed=share)

    def log(step: str, share: float) -> None:
        if step not in logged or time.monotonic() - logged[step] > 5:
            print(f"{step} ({share:.0%})" if step in logged else step, file=sys.stderr, flush=True)
            logged[step] = time.monotonic()

    if console.is_terminal:
        with bars:
            yield draw
    else:
        yield log
