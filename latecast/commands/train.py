import gc
from typing import Annotated, Literal

import typer

cli = typer.Typer()


@cli.command("train")
def train(
    preset: Annotated[
        Literal["default", "paper"], typer.Option(help="`paper` follows the two papers to the letter.")
    ] = "default",
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same rows and seed give the same bundle.")] = 0,
    features: Annotated[int, typer.Option(min=1, max=1000, help="How many derived features to select.")] = 42,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler. Default: this machine's threads.")
    ] = None,
) -> None:
    """Train each model that the stored rows allow, and write a bundle and a report."""
    from latecast.progress import timed_stages
    from training.environment import prepare

    progress = timed_stages()
    prepare()
    gc.set_threshold(200_000)  # importing TensorFlow alone would set off full collections that take a second

    from app.settings import Settings
    from app.store.database import Database
    from app.tasks import tasks_on
    from training.run import train_and_publish

    settings = Settings()
    database = Database.open(settings)
    with tasks_on(cluster) as tasks:
        run = train_and_publish(
            database, settings.home, progress, preset=preset, seed=seed, features=features, tasks=tasks
        )
    print(run.summary())
    gc.freeze()  # or leaving would walk every library's objects
