from typing import Annotated

import typer

from latecast.tables import print_table, utc

cli = typer.Typer()
group = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)
cli.add_typer(group, name="keys")


@group.command("create")
def create(
    name: Annotated[str, typer.Argument(help="The caller. It is stored with each of its scores.")],
    scope: Annotated[
        list[str] | None,
        typer.Option(help="score, ingest, explain or admin; repeat for several. Default: the first three."),
    ] = None,
    rate_limit: Annotated[int | None, typer.Option(help="Requests a minute, over all servers. Default: none.")] = None,
) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again."""
    from app.settings import Settings
    from app.store import keys
    from app.store.database import Database, writing

    with writing(Database.open(Settings()).service) as connection:
        secret = keys.create(connection, name, scope or keys.DEFAULT_SCOPES, rate_limit)
    print(secret)


@group.command("list")
def list_keys() -> None:
    """List the keys, without their secrets."""
    from app.settings import Settings
    from app.store import keys
    from app.store.database import Database, reading

    with reading(Database.open(Settings()).service) as connection:
        listed = keys.listed(connection)
    print_table(
        ("id", "name", "scopes", "requests a minute", "created", "revoked"),
        ((k.key_id, k.caller, k.scopes, k.rate_limit, utc(k.created_at), utc(k.revoked_at)) for k in listed),
    )


@group.command("revoke")
def revoke(key: Annotated[str, typer.Argument(help="A key's id, or a caller's name for all its keys.")]) -> None:
    """Revoke a key, at once on every server."""
    from app.settings import Settings
    from app.store import keys
    from app.store.database import Database, writing

    with writing(Database.open(Settings()).service) as connection:
        revoked = keys.revoke(connection, key)
    print(f"Revoked {', '.join(revoked)}." if revoked else "That was revoked already.")
