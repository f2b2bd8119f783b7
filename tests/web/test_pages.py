"""The pages in Chromium. `watched` fails a test on any console error, or any request to another host."""

from contextlib import contextmanager
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from app.settings import Settings
from app.store import registry
from tests.browser import DESKTOP, PHONE, assert_fits, browser, watched  # noqa: F401
from tests.servers import wait_until
from tests.serving import BORROWERS, Deployment, challenger, loan

LONG = "long-" + "x" * 200
TYPES = ("p2p", "microloan", "consumer finance", "<i>pawn</i> " + "y" * 80)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Deployment(Settings(home=tmp_path_factory.mktemp("home"))) as deployment, deployment.served() as client:
        months = [f"{year}-{month:02}" for year in range(2020, 2026) for month in range(1, 13)]
        repayments = [
            loan(LONG, loan_id=LONG, start_date="2019-12-01", due_date=f"{month}-01", paid_date=f"{month}-{day:02}")
            | {"due_amount": 987_654_321.25}
            for month, day in zip(months, [1, 1, 20] * 24, strict=True)
        ]
        inquiries = [
            {"borrower_id": LONG, "date": f"{month}-15", "institution_type": kind, "count": 3}
            for month in months
            for kind in TYPES
        ]
        client.events(repayments=repayments, inquiries=inquiries, borrowers=[{"borrower_id": "new"}]).raise_for_status()
        client.deployment = deployment
        yield client


@pytest.fixture
def visit(browser, site):  # noqa: F811
    @contextmanager
    def visit(address, **options):
        """Opens the address, and signs in by keyboard where that leads."""
        with watched(browser, str(site.base_url), **options) as page:
            page.goto(address)
            expect(page.get_by_label("API key")).to_be_focused()
            assert_fits(page)
            page.keyboard.type(site.deployment.key)
            with page.expect_navigation():
                page.keyboard.press("Enter")
            assert site.deployment.key not in page.url
            yield page

    return visit


def tab_to(page, target):
    for _ in range(10):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"Tab does not reach {target}")


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_page_shows_what_the_explanation_holds(visit, site, width):
    site.scored(LONG)
    found = site.get(f"/explain/{LONG}").json()
    with visit(f"/explain/{LONG}", width=width) as page:
        for model in ("overdue", "default"):
            card = page.locator(f"#{model}")
            expect(card.locator(".headline strong")).to_have_text(f"{found[f'{model}_probability']:.1%}")
            expect(card.locator(".reasons li")).to_contain_text([one["text"] for one in found[model]["key_factors"]])
        # In words too, so that nothing rests on the shading.
        expect(page.locator(".weight")).to_have_text([f"Attention {one['weight']:.0%}" for one in found["attention"]])
        expect(page.locator(".step.late")).to_contain_text(["19 days late"] * 5)
        expect(page.locator("#inquiries")).to_contain_text(TYPES[-1])
        for summary in page.locator("summary").all():
            summary.press("Enter")
        expect(page.locator("details[open]")).to_have_count(2)
        assert_fits(page)
        page.goto("/")
        assert_fits(page)


def test_each_matched_pattern_is_marked_in_the_grid_by_a_letter(visit, site):
    matched = {one: site.scored(one, explain=True)["default"]["patterns"] for one in BORROWERS}
    borrower_id = max(matched, key=lambda one: len(matched[one]))
    letters = "ABCDE"[: len(matched[borrower_id])]
    assert letters
    with visit(f"/explain/{borrower_id}") as page:
        assert set(page.locator(".grid .letter").all_text_contents()) == {f"pattern {letter}" for letter in letters}
        listed = page.locator("#inquiries th + td:not([class])").all_text_contents()
        assert len(listed) == len(letters) and set(listed) <= {one["text"] for one in matched[borrower_id]}


def test_an_empty_history_is_said_in_words(visit):
    with visit("/explain/new", width=PHONE) as page:
        expect(page.locator("main")).to_contain_text("No past repayment was on record")
        expect(page.locator("#inquiries")).to_contain_text("There were none in these months.")
        expect(page.locator(".step")).to_have_count(0)
        assert_fits(page)


def test_any_id_can_be_looked_up_and_stays_text(visit, site):
    ids = ["a/b", "<b>x</b>", "..", "a?b#c", "José", '"><script>', "a+b &c"]
    site.events(borrowers=[{"borrower_id": borrower_id} for borrower_id in ids]).raise_for_status()
    with visit(f"/explain/{quote('a?b#c')}") as page:
        expect(page.locator("h1")).to_have_text("Borrower a?b#c")
        for borrower_id in ids:
            page.get_by_label("Borrower id").fill(borrower_id)
            page.keyboard.press("Enter")
            expect(page.locator("h1")).to_have_text(f"Borrower {borrower_id}")
            page.get_by_role("link", name="latecast").click()
            page.get_by_role("link", name=borrower_id, exact=True).click()
            expect(page.locator("h1")).to_have_text(f"Borrower {borrower_id}")


def test_a_whole_visit_needs_only_the_keyboard(visit):
    with visit("/", statuses=[404]) as page:
        expect(page.get_by_label("Borrower id")).to_be_focused()
        page.keyboard.type("nobody\n")
        expect(page.locator("h1")).to_have_text("No rows are stored for this borrower")
        tab_to(page, page.get_by_label("Borrower id"))
        page.keyboard.type(f"{BORROWERS[1]}\n")
        expect(page.locator("h1")).to_have_text(f"Borrower {BORROWERS[1]}")
        assert page.evaluate("document.cookie") == ""
        tab_to(page, page.get_by_role("button", name="Sign out"))
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("Sign in")
        page.goto("/")
        expect(page.locator("h1")).to_have_text("Sign in")


def test_an_earlier_score_opens_with_the_models_that_made_it(visit, site):
    deployment, borrower_id = site.deployment, BORROWERS[2]
    site.scored(borrower_id)
    version = deployment.publish(challenger()).version
    registry.promote(deployment.database, deployment.settings.home, version)
    try:
        wait_until(lambda: site.scored(borrower_id)["model_version"] == version)
    finally:
        registry.rollback(deployment.database)
        wait_until(lambda: site.scored(BORROWERS[3])["model_version"] != version)
    with visit(f"/explain/{borrower_id}") as page:
        expect(page.locator("main")).to_contain_text("has no default model")
        page.locator("tbody a").last.click()
        expect(page.locator("main")).to_contain_text("This is an earlier score")
        expect(page.locator("#default")).to_be_visible()
