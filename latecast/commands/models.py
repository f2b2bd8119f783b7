from typing import Annotated

import typer

from latecast.comparison import compare
from latecast.tables import print_table, utc

cli = typer.Typer()
group = typer.Typer(help="See the trained models, and choose which one serves.", no_args_is_help=True)
cli.add_typer(group, name="models")
group.command("compare")(compare)

Version = Annotated[str, typer.Argument(help="From `latecast models list`.")]
Note = Annotated[str | None, typer.Option(help="Why, for the log of changes.")]


@group.command("list")
def list_models() -> None:
    """List the bundles and the log of changes."""
    from app.models.bundle import MODELS
    from app.settings import Settings
    from app.store import registry
    from app.store.database import Database, reading

    with reading(Database.open(Settings()).service) as connection:
        published, roles = registry.published(connection), registry.roles(connection)
        changes = registry.changes(connection)
    if not published:
        print("There is no model yet. Run `latecast train`.")
        return
    rows = []
    for version, summary in published.items():
        aucs = (summary["metrics"].get(name, {}).get("auc") for name in MODELS)
        rows.append((version, roles.of(version), utc(summary["published_at"]), *(auc and f"{auc:.3f}" for auc in aucs)))
    print_table(("version", "role", "published", *(f"{name} AUC" for name in MODELS)), rows)
    print()
    print_table(
        ("changed", "by", "action", "champion", "challenger", "note"),
        ((utc(c.changed_at), c.author, c.action, c.champion, c.challenger, c.note) for c in changes),
    )


@group.command("show")
def show(version: Annotated[str | None, typer.Argument(help="Default: the live model.")] = None) -> None:
    """Check a bundle, and print its metrics, training options and settings as JSON."""
    import json

    from app.settings import Settings
    from app.store import registry
    from app.store.database import Database, reading

    with reading(Database.open(Settings()).service) as connection:
        bundle = registry.load_champion(connection) if version is None else registry.load(connection, version)
        summary, role = registry.published(connection)[bundle.version], registry.roles(connection).of(bundle.version)
    shown = {"version": bundle.version, "role": role, **summary, "published_at": utc(summary["published_at"])}
    print(json.dumps(shown, indent=2, ensure_ascii=False))


@group.command("promote")
def promote(version: Version, note: Note = None) -> None:
    """Check a bundle and make it the live model. Running servers switch to it by themselves."""
    from app.settings import Settings
    from app.store import registry
    from app.store.database import Database

    settings = Settings()
    changed = registry.promote(Database.open(settings), settings.home, version, note)
    print(f"{version} is {'now' if changed else 'already'} the live model.")


@group.command("rollback")
def rollback(note: Note = None) -> None:
    """Go back to the model that was live before the latest promotion."""
    from app.settings import Settings
    from app.store import registry
    from app.store.database import Database

    print(f"{registry.rollback(Database.open(Settings()), note)} is the live model again.")


@group.command("shadow")
def shadow(
    version: Annotated[str | None, typer.Argument(help="From `latecast models list`.")] = None,
    stop: Annotated[bool, typer.Option("--stop", help="Have no model score in shadow.")] = False,
    note: Note = None,
) -> None:
    """Have a challenger score every request beside the live model. Callers never see its scores."""
    from app.settings import Settings
    from app.store import registry
    from app.store.database import Database

    if stop == (version is not None):
        raise typer.BadParameter("Give either a version or --stop.")
    settings = Settings()
    registry.shadow(Database.open(settings), settings.home, version, note)
    print("No model scores in shadow." if stop else f"{version} now scores in shadow.")
