"""`train` and `demo` as a user runs them: in processes of their own, on a real store."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from app.models.bundle import read_files
from app.settings import Settings
from app.store.database import Database, writing
from app.store.ledger import append, save_policy
from tests.trained import SEED, trained


def latecast(home, *arguments, first=""):
    program = f"{first}\nfrom latecast.cli import main\nmain()"
    environment = os.environ | {"LATECAST_HOME": str(home), "PYTHONHASHSEED": "random"}
    return subprocess.run([sys.executable, "-c", program, *arguments], env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    database = Database.open(Settings(home=home))
    with writing(database.ledger) as connection:
        save_policy(connection, trained().policy)
        append(connection, trained().rows)
    database.close()
    done = latecast(home, "train", "--seed", str(SEED))
    assert done.returncode == 0, done.stderr
    return home, done


def test_the_same_rows_and_seed_give_the_same_bundle_in_another_process(training):
    home, done = training
    (folder,) = (home / "bundles").iterdir()
    assert read_files(folder) == trained().bundle.files
    assert f"Model {trained().bundle.version} is live." in done.stdout
    assert (home / "reports" / f"{folder.name}.html").read_text(encoding="utf-8") == trained().report


def test_training_shows_only_its_own_progress_and_ends_with_auc_and_ks(training):
    _, done = training
    assert all(re.match(r" ?\d+:\d\d  \S", line) for line in done.stderr.splitlines()), done.stderr
    for line, name in zip(done.stdout.splitlines()[-2:], ("overdue", "default"), strict=True):
        found = re.fullmatch(rf"{name.capitalize()} model: test AUC (\S+) \(.*\), KS (\S+) \(.*\)", line)
        metrics = trained().bundle.metrics[name]
        assert list(map(float, found.groups())) == pytest.approx([metrics["auc"], metrics["ks"]], abs=0.0006)


def test_an_empty_store_is_told_to_import(tmp_path):
    done = latecast(tmp_path, "train")
    assert done.returncode == 1
    assert "Run `latecast import FOLDER` first." in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "bundles").exists()


@pytest.mark.parametrize("command", ["train", "demo"])
def test_without_the_train_extra_the_message_names_it(tmp_path, command):
    done = latecast(tmp_path, command, first="import sys; sys.modules['tensorflow'] = None")
    assert done.returncode == 1
    assert done.stderr.startswith("Error: Training needs libraries that are not installed (tensorflow).")


def test_the_demo_serves_what_it_prints_and_leaves_nothing_behind(tmp_path):
    own_store = {"LATECAST_HOME": str(tmp_path / "own"), "LATECAST_DATABASE_URL": f"sqlite:///{tmp_path}/own.db"}
    command = [sys.executable, "-m", "latecast", "demo", "--port", "0"]
    with subprocess.Popen(command, env=os.environ | own_store, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            guide = "".join(iter(lambda: _line(demo), None))
            _, url, _, authorization, _, _, _, body = shlex.split(re.search(r"curl .*", guide)[0])
            headers = dict([authorization.split(": ")])
            answer = httpx.post(url, json=json.loads(body), headers=headers, timeout=60).raise_for_status().json()
            page = re.search(r"page: +(\S+)", guide)[1]
            explained = httpx.get(page, headers=headers, timeout=60).raise_for_status().json()
        finally:
            demo.terminate()
    assert 0 < answer["overdue_probability"] < 1
    assert 0 < answer["default_probability"] < 1
    assert answer["attention"] and answer["reasons"] and not answer["notices"]
    assert explained["score_id"] == answer["score_id"]
    assert demo.returncode == 0
    assert not Path(re.search(r"LATECAST_HOME=(\S+) LATECAST_DATABASE_URL=\n", guide)[1]).exists()
    assert not list(tmp_path.iterdir())


def _line(demo):
    line = demo.stdout.readline()
    assert line, "The demo stopped before it served."
    return None if line.startswith("Ctrl-C") else line
