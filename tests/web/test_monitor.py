import re
from datetime import date

import polars as pl
import pytest
from playwright.sync_api import expect

from app.history.rows import BORROWERS, pack_extras, unpack_extras
from app.monitoring import board, watch
from app.monitoring.check import check
from app.settings import Settings
from app.store import ledger
from app.store.database import writing
from tests.browser import DESKTOP, PHONE, assert_fits, browser, watched  # noqa: F401
from tests.monitoring.portfolios import YEAR, due_soon, score
from tests.servers import wait_until
from tests.serving import Deployment, authorized
from training.simulation import simulate


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    rows = simulate(1500, 5, shift_from=date(2025, 9, 1))[0]
    rows = {name: sent.with_columns(borrower_id="S" + pl.col("borrower_id")) for name, sent in rows.items()}
    marked = unpack_extras(rows["borrowers"]["extras"]).with_columns(pl.col("sex").replace("male", "<b>male</b>"))
    rows["borrowers"] = BORROWERS.complete(rows["borrowers"].with_columns(pack_extras(marked)))
    with Deployment(Settings(home=tmp_path_factory.mktemp("home"))) as deployment:
        with writing(deployment.database.ledger) as connection:
            ledger.append(connection, rows)
        for day in YEAR[4:]:
            score(deployment.database, due_soon(rows, day))
        with deployment.served() as client:
            client.deployment = deployment
            yield client


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_page_shows_alarms_months_and_groups(browser, site, width):  # noqa: F811
    board.post(site.deployment.database, check(site.deployment.database))
    with watched(browser, str(site.base_url), width=width) as page:
        page.goto("/")
        page.get_by_label("API key").fill(site.deployment.key)
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Monitoring").click()
        expect(page.locator("#alarms h2")).to_have_text(re.compile(r"\d+ alarms? stands?"))
        expect(page.locator("#overdue tbody tr")).to_have_count(8)
        latest = page.locator("#default tbody tr").first
        expect(latest).to_contain_text(re.compile(r"Dec 2025.*0 of 0\s+\d+ pending.*not available", re.DOTALL))
        expect(page.locator("#month").get_by_role("rowheader", name="<b>male</b>")).to_have_count(2)
        assert_fits(page)

        page.locator("#overdue").get_by_role("link", name="Jun 2025").press("Enter")
        expect(page.locator("#month h2")).to_have_text("Jun 2025 in detail")
        assert_fits(page)


def test_a_server_checks_by_itself_and_every_replica_shows_the_alarms(deployment, monkeypatch):
    with deployment.served() as client:
        assert "latecast_alarm" not in client.get("/metrics").text
        client.scored("B000001", as_of="2026-06-01")  # long after the feed's end
        monkeypatch.setattr(watch, "POLL_SECONDS", 0.2)
        with deployment.served():
            wait_until(lambda: board.posted_report(deployment.database)[1])
        assert 'latecast_alarm{kind="stale_feed",model=""} 1.0' in client.get("/metrics").text
        assert [alarm["kind"] for alarm in client.get("/monitor").json()["alarms"]] == ["stale_feed"]
        assert client.get("/monitor", headers=authorized(deployment.new_key("scorer", ["score"]))).status_code == 403


def test_the_first_reader_sets_off_a_check(sqlite_settings):
    with Deployment(sqlite_settings, model=False) as deployment, deployment.served() as client:
        wait_until(lambda: client.get("/monitor").is_success)
        assert "No score is stored yet" in client.get("/monitor", headers={"Accept": "text/html"}).text
