"""Which bundles exist, which one serves (the champion), and which scores in its shadow (the challenger).

Servers load bundles from the database. The folders in `LATECAST_HOME/bundles` are copies to inspect or carry elsewhere.
"""

import getpass
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, select, text

from app.errors import LatecastError, Unavailable
from app.history.calendar import now
from app.models.bundle import BadBundle, Bundle
from app.store.database import Database, reading, writing
from app.store.service_tables import bundle_files, bundles, model_changes


class NoModel(Unavailable):
    code = "no_model"
    title = "There is no model to score with"

    def __init__(self, detail: str = "No model has been trained yet. Run `latecast train`.") -> None:
        super().__init__(detail)


class Roles(NamedTuple):
    champion: str | None = None
    challenger: str | None = None

    def of(self, version: str) -> str | None:
        return next((role for role, held in self._asdict().items() if held == version), None)


class Published(NamedTuple):
    version: str
    folder: Path
    live: bool


ROLES = select(*model_changes.c["champion", "challenger"]).order_by(model_changes.c.number.desc()).limit(1)


def roles(connection: Connection) -> Roles:
    return Roles(*connection.execute(ROLES).first() or ())


def changes(connection: Connection) -> Sequence[Row[Any]]:
    return connection.execute(select(model_changes).order_by(model_changes.c.number)).all()


def published(connection: Connection) -> dict[str, dict[str, Any]]:
    """Each bundle's `published_at`, `metrics`, `training` and `policy`, oldest first."""
    rows = connection.execute(select(bundles).order_by(bundles.c.published_at))
    return {row.version: {"published_at": row.published_at, **json.loads(row.summary)} for row in rows}


def unknown_version(version: str) -> LatecastError:
    return LatecastError(f"There is no model with the version {version!r}. See `latecast models list`.")


def load(connection: Connection, version: str) -> Bundle:
    """A stored bundle, checked and warm."""
    files = connection.execute(select(*bundle_files.c["name", "content"]).where(bundle_files.c.version == version))
    contents = {name: bytes(content) for name, content in files}
    if not contents:
        raise unknown_version(version)
    return _named(Bundle.load(contents), version)


def load_champion(connection: Connection) -> Bundle:
    if (version := roles(connection).champion) is None:
        raise NoModel
    return load(connection, version)


def folder_of(home: Path, version: str) -> Path:
    return home / "bundles" / version


def publish(database: Database, home: Path, files: Mapping[str, bytes]) -> Published:
    """Keep a new bundle. The first one goes live."""
    bundle = Bundle.load(files)
    folder = folder_of(home, bundle.version)
    folder.parent.mkdir(parents=True, exist_ok=True)
    bundle.write(folder)
    with writing(database.service) as connection:
        champion = _take_turn(connection).champion
        _keep(connection, bundle)
        if champion is None:
            _log(connection, "promote", Roles(bundle.version), "The first model goes live by itself.")
    return Published(bundle.version, folder, champion in (None, bundle.version))


def promote(database: Database, home: Path, version: str, note: str | None = None) -> bool:
    """Make a bundle the champion. False if it already was."""
    bundle = _checked(database, home, version)
    with writing(database.service) as connection:
        before = _take_turn(connection)
        _keep(connection, bundle)
        if before.champion != version:
            _log(connection, "promote", _with_champion(before, version), note)
    return before.champion != version


def rollback(database: Database, note: str | None = None) -> str:
    """Undo the latest promotion that still stands, and give the version that serves again."""
    with reading(database.service) as connection:
        earlier = _earlier_champion(connection)
        load(connection, earlier)
    with writing(database.service) as connection:
        before = _take_turn(connection)
        if _earlier_champion(connection) != earlier:
            raise LatecastError("Someone else changed the live model just now. See `latecast models list`.")
        _log(connection, "rollback", _with_champion(before, earlier), note)
    return earlier


def shadow(database: Database, home: Path, version: str | None, note: str | None = None) -> None:
    """Have a bundle score beside the champion or, with None, stop that."""
    bundle = None if version is None else _checked(database, home, version)
    with writing(database.service) as connection:
        before = _take_turn(connection)
        if before.champion is None:
            raise NoModel
        if version == before.champion:
            raise LatecastError(f"{version} is the live model, so it cannot also score in shadow.")
        if bundle is not None:
            _keep(connection, bundle)
        if version != before.challenger:
            _log(connection, "shadow", Roles(before.champion, version), note)


def _checked(database: Database, home: Path, version: str) -> Bundle:
    """The bundle, if every copy of it is whole. A folder alone will do: it may come from another machine."""
    folder = folder_of(home, version)
    if not (version.isascii() and version.isalnum()):
        raise unknown_version(version)
    with reading(database.service) as connection:
        stored = load(connection, version) if version in published(connection) else None
    if folder.exists():
        try:
            return _named(Bundle.read(folder), version)
        except BadBundle as error:
            way_out = " To use the database's copy, remove the folder." if stored else ""
            raise BadBundle(f"{error} The live model is unchanged.{way_out}") from None
    if stored is None:
        raise unknown_version(version)
    return stored


def _named(bundle: Bundle, version: str) -> Bundle:
    if bundle.version != version:
        raise BadBundle(f"The bundle kept as {version} has been altered: its contents are those of {bundle.version}.")
    return bundle


def _with_champion(before: Roles, version: str) -> Roles:
    return Roles(version, None if before.challenger == version else before.challenger)


def _earlier_champion(connection: Connection) -> str:
    standing: list[str] = []
    for change in changes(connection):
        if change.action == "promote":
            standing.append(change.champion)
        elif change.action == "rollback":
            standing.pop()
    if len(standing) < 2:
        raise LatecastError("There is no earlier live model to go back to. See `latecast models list`.")
    return standing[-2]


def _take_turn(connection: Connection) -> Roles:
    """Wait for other changes to the registry. On SQLite, a write transaction already has."""
    if connection.dialect.name == "postgresql":
        connection.execute(text("LOCK TABLE model_changes IN EXCLUSIVE MODE"))  # readers go on
    return roles(connection)


def _keep(connection: Connection, bundle: Bundle) -> None:
    if bundle.version in published(connection):
        return
    summary = {"metrics": bundle.metrics, "training": bundle.training, "policy": bundle.policy.model_dump(mode="json")}
    version = {"version": bundle.version}
    connection.execute(bundles.insert(), version | {"published_at": now(), "summary": json.dumps(summary)})
    files = [version | {"name": name, "content": content} for name, content in bundle.files.items()]
    connection.execute(bundle_files.insert(), files)


def author() -> str:
    """Who runs this command."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return "unknown"


def _log(connection: Connection, action: str, after: Roles, note: str | None) -> None:
    change = {"number": len(changes(connection)) + 1, "changed_at": now(), "action": action, "author": author()}
    connection.execute(model_changes.insert(), change | after._asdict() | {"note": note})
