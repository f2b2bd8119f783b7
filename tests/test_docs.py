"""The README and the manual, held to the product.

`sh` and `python` blocks are run, and `toml`, `csv` and `json` blocks are checked. A `console` block is for what cannot
run here, such as Docker or a benchmark. Every command, option, route and link that a page names must exist.
"""

import json
import os
import re
import subprocess
import sysconfig
import tomllib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import typer
from markdown_it import MarkdownIt

from app.history.policy import Policy
from app.models.reasons_wording import check_wordings
from app.portfolio.folder import read_portfolio, read_requests
from app.portfolio.layout import layouts_of
from app.portfolio.transfer import export_portfolio
from app.scoring.contract import Notice
from app.settings import Settings
from latecast.cli import build
from tests.servers import free_port, program, wait_until
from tests.serving import BORROWERS, Deployment
from tests.trained import trained

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [README, *MANUAL]
USUAL_ADDRESS = "127.0.0.1:8000"

# `make` would install and run these very tests, so it only finds its target. curl must fail on a refusal.
PRELUDE = """
set -euo pipefail
trap 'for job in $(jobs -p); do kill $job; done; wait' EXIT
make() { command make --dry-run --directory "$CHECKOUT" "$@"; }
curl() { command curl --fail --silent --show-error --noproxy 127.0.0.1 "$@"; }
"""


@cache
def tokens(page):
    parsed = MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))
    return [part for token in parsed for part in (token, *(token.children or ()))]


def fences(page, *languages):
    return [token for token in tokens(page) if token.type == "fence" and token.info.partition(" ")[0] in languages]


def code_lines(page):
    inline = [token.content for token in tokens(page) if token.type == "code_inline"]
    return inline + [line for fence in fences(page, "sh", "console") for line in fence.content.splitlines()]


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def each_block(language):
    found = [
        pytest.param(fence, id=f"{page.stem}:{fence.map[0] + 1}") for page in PAGES for fence in fences(page, language)
    ]
    return pytest.mark.parametrize("block", found)


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(Settings(home=tmp_path_factory.mktemp("home"))) as started:
        yield started


@pytest.fixture(scope="module")
def client(deployment):
    with deployment.spawned() as started:
        yield started


def run_commands(page, folder, deployment, port, **environment):
    """Run a page's `sh` blocks in one shell, beside `my-portfolio` and the page's own files.

    In place of `latecast train`, which has tests of its own, the shared bundle is promoted.
    """
    export_portfolio(deployment.database.ledger, folder / "my-portfolio")
    for fence in fences(page, "csv"):
        (folder / fence.info.split()[1]).write_text(fence.content)
    script = "".join(fence.content for fence in fences(page, "sh"))
    assert set(re.findall(r"://([^/\s]+)", script)) <= {USUAL_ADDRESS}
    script = script.replace(USUAL_ADDRESS, f"127.0.0.1:{port}").replace(
        "latecast serve", f"latecast serve --port {port}"
    )
    script = re.sub(r"(?m)^latecast train$", f"latecast models promote {trained().bundle.version}", script)
    environment |= {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"], "CHECKOUT": str(ROOT)}
    if "curl" in script:
        program("curl")
    done = subprocess.run(
        [program("bash"), "-c", PRELUDE + script],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_readme_leads_from_files_to_a_served_score(deployment, tmp_path):
    bundle = trained().bundle
    bundle.write(tmp_path / ".latecast" / "bundles" / bundle.version)
    (tmp_path / ".venv" / "bin").mkdir(parents=True)
    (tmp_path / ".venv" / "bin" / "activate").touch()
    printed = run_commands(README, tmp_path, deployment, free_port())
    answer = json.loads(printed.splitlines()[-1])
    assert answer["model_version"] == bundle.version
    assert 0 < answer["overdue_probability"] < 1
    assert (tmp_path / "scores.csv").read_text().startswith("borrower_id,")


@each_page([page for page in MANUAL if fences(page, "sh")])
def test_the_commands_run(page, deployment, client, tmp_path):
    run_commands(page, tmp_path, deployment, client.base_url.port, KEY=deployment.key, **deployment.environment)


@each_block("python")
def test_the_python_runs(block):
    exec(block.content, {})


@each_block("toml")
def test_the_settings_are_accepted(block):
    policy = Policy().updated(tomllib.loads(block.content))
    layouts_of(policy)
    check_wordings(policy)


@each_block("csv")
def test_the_files_are_accepted(block, tmp_path):
    path = tmp_path / block.info.split()[1]
    path.write_text(block.content)
    rows = read_requests(path, Policy()) if path.stem == "requests" else read_portfolio(tmp_path).rows[path.stem]
    assert len(rows) == block.content.count("\n") - 1


@pytest.fixture(scope="module")
def real_shapes(client):
    """The fields of a real score, reason, error and log line."""
    reasons = [reason for borrower in BORROWERS[:5] for reason in client.scored(borrower, explain=True)["reasons"]]
    logged = wait_until(lambda: [line for line in client.logs() if line["event"] == "request"])
    answers = client.scored(BORROWERS[0]), reasons[0], client.score(BORROWERS[0], as_of="1800-01-01").json(), logged[0]
    return [set(answer) for answer in answers]


@each_block("json")
def test_json_is_shaped_like_a_real_answer_or_is_accepted_as_events(block, client, real_shapes):
    example = json.loads(block.content)
    if set(example) not in real_shapes:
        answer = client.events(**example)
        assert answer.status_code == 200, answer.text


@each_page(PAGES)
def test_no_block_escapes_the_tests_by_its_language(page):
    known = fences(page, "sh", "console", "python", "toml", "csv", "json", "sql", "text", "")
    assert known == [token for token in tokens(page) if token.type == "fence"]


@each_page(PAGES)
def test_the_commands_and_options_exist(page):
    root = typer.main.get_command(build())
    for line in code_lines(page):
        for named in re.findall(r"(?:^|\$\()latecast ([^#>&)]+)|^docker compose run .* tools (.+)", line):
            command, words = root, "".join(named).split()
            while words and hasattr(command, "commands") and not words[0].startswith("-"):
                assert words[0] in command.commands, line
                command = command.commands[words.pop(0)]
            options = {option for parameter in command.params for option in parameter.opts} | {"--help"}
            assert set(re.findall(r"--[\w-]+", " ".join(words))) <= options, line
        for module in re.findall(r"python -m (\S+)", line):
            assert find_spec(module), line


def test_the_routes_named_are_those_served(client):
    def route(method, path):
        return method.upper(), re.sub(r"{\w+}", "{}", path)

    paths = client.get("/openapi.json").json()["paths"]
    served = {route(method, path) for path, methods in paths.items() for method in methods}
    lines = [line for page in PAGES for line in code_lines(page)]
    found = [re.match(r"(GET|POST|PUT|DELETE) (/[^?\s]*)", line) for line in lines]
    assert {route(*match.groups()) for match in found if match} == served


def test_the_manual_names_every_command_option_setting_notice_and_variable():
    def names(command):
        yield from (parameter.opts[0] for parameter in command.params if parameter.opts[0].startswith("--"))
        for name, inner in getattr(command, "commands", {}).items():
            yield from (name, *names(inner))

    variables = [f"LATECAST_{name.upper()}" for name in Settings.model_fields]
    wanted = {*names(typer.main.get_command(build())), *Policy.model_fields, *Notice, *variables}
    assert not wanted - {word for page in MANUAL for line in code_lines(page) for word in re.findall(r"[\w-]+", line)}


def anchors(page):
    found = tokens(page)
    titles = [found[place + 1].content for place, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    addresses = [token.attrs.get("href") or token.attrs.get("src") for token in tokens(page)]
    local = [address for address in map(urlsplit, filter(None, addresses)) if not address.scheme]
    return [((page.parent / link.path).resolve() if link.path else page, link.fragment) for link in local]


@each_page(PAGES)
def test_the_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    assert set(MANUAL) <= {target for target, _ in links(README)}
