import json
import shutil

import pytest
from typer.testing import CliRunner

from app.errors import LatecastError
from app.models.bundle import MANIFEST, BadBundle, Bundle, manifest_of
from app.store import registry
from app.store.database import reading
from latecast.cli import build
from tests.serving import challenger, together
from tests.trained import trained


@pytest.fixture
def latecast(settings):
    environment = {f"LATECAST_{name.upper()}": str(value or "") for name, value in settings}

    def run(*arguments):
        return CliRunner().invoke(build(), arguments, env=environment, catch_exceptions=False).stdout

    return run


def retrained(seed):
    files = dict(challenger().files) | {"training.json": json.dumps({"seed": seed}).encode()}
    return files | {MANIFEST: manifest_of(files)}


def test_the_first_bundle_goes_live_and_rollbacks_walk_back_through_promotions(settings, database, latecast):
    published = [registry.publish(database, settings.home, retrained(seed)) for seed in (0, 1, 2, 0)]
    assert [one.live for one in published] == [True, False, False, True]
    first, second, third, _ = (one.version for one in published)
    latecast("models", "shadow", second)
    latecast("models", "promote", second, "--note", "Approved in committee")
    assert "already" in latecast("models", "promote", second)
    latecast("models", "promote", third)
    assert json.loads(latecast("models", "show"))["training"] == {"seed": 2}
    assert [latecast("models", "rollback").split()[0] for _ in range(2)] == [second, first]
    with pytest.raises(LatecastError, match="no earlier"):
        latecast("models", "rollback")
    with reading(database.service) as connection:
        assert [(change.action, change.champion, change.challenger) for change in registry.changes(connection)] == [
            ("promote", first, None),
            ("shadow", first, second),
            ("promote", second, None),
            ("promote", third, None),
            ("rollback", second, None),
            ("rollback", first, None),
        ]
    listed = latecast("models", "list")
    assert listed.splitlines()[1].split()[:2] == [first, "champion"]
    assert "Approved in committee" in listed


def test_either_copy_of_a_bundle_is_enough_to_promote_it(settings, database):
    home = settings.home
    first = registry.publish(database, home, retrained(0))
    carried = Bundle.load(retrained(1))
    carried.write(registry.folder_of(home, carried.version))
    assert registry.promote(database, home, carried.version)

    shutil.rmtree(first.folder)
    carried.write(first.folder)
    with pytest.raises(BadBundle, match="altered"):
        registry.promote(database, home, first.version)
    shutil.rmtree(first.folder)
    assert registry.promote(database, home, first.version)
    for version in ("0123456789ab", "..", ""):
        with pytest.raises(LatecastError, match="no model with the version"):
            registry.promote(database, home, version)


def test_of_bundles_published_at_once_one_goes_live(settings, database):
    bundles = [trained().bundle.files, retrained(0), retrained(1)]
    assert sum(together(lambda number: registry.publish(database, settings.home, bundles[number]).live, 3)) == 1


def test_keys_are_created_listed_and_revoked(latecast):
    secrets = [
        latecast("keys", "create", "shop", *options) for options in ([], ["--scope", "admin", "--rate-limit", "9"])
    ]
    assert all(len(secret.split()) == 1 for secret in secrets)
    old, new = (secret.split("_")[1] for secret in secrets)
    assert latecast("keys", "revoke", old) == f"Revoked {old}.\n"
    _, first, second = (line.split() for line in latecast("keys", "list").splitlines())
    assert (first[:5], first[-1].endswith("Z")) == ([old, "shop", "score", "ingest", "explain"], True)
    assert (second[:4], second[-1]) == ([new, "shop", "admin", "9"], "-")
    assert latecast("keys", "revoke", "shop") == f"Revoked {new}.\n"
    for mistake in (["revoke", "bank"], ["create", "x", "--scope", "all"], ["create", "x", "--rate-limit", "0"]):
        with pytest.raises(LatecastError):
            latecast("keys", *mistake)
