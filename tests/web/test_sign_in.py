from http.cookies import SimpleCookie

import httpx
import pytest
import sqlalchemy as sa

from app.store import keys
from app.store.database import reading, writing
from app.store.service_tables import sign_ins
from app.web.pages.readers import COOKIE
from tests.serving import BORROWERS

PAGE = f"/explain/{BORROWERS[0]}"


@pytest.fixture
def person(client):
    """Asks as a browser does: for pages, with cookies and with no key."""
    with httpx.Client(base_url=client.base_url, headers={"Accept": "text/html"}, verify=False, trust_env=False) as one:
        yield one


def sign_in(person, key, headers=None, **fields):
    return person.post("/sign-in", data={"key": key, **fields}, headers=headers)


def cookie_of(response):
    return SimpleCookie(response.headers["set-cookie"])[COOKIE]


def is_let_in(person):
    response = person.get(PAGE)
    assert response.status_code == 200 or response.headers["location"].startswith("/sign-in?next=")
    return response.status_code == 200


def test_the_cookie_is_hidden_from_scripts_and_other_sites_and_is_not_the_key(person, shared):
    cookie = cookie_of(sign_in(person, f" {shared.key}\n"))
    assert (cookie["httponly"], cookie["samesite"], cookie["secure"]) == (True, "lax", "")
    assert shared.key[-32:] not in cookie.value
    with reading(shared.database.service) as connection:
        assert cookie.value not in str(connection.execute(sa.select(sign_ins)).all())
    assert is_let_in(person)


@pytest.mark.parametrize("headers", [{"X-Forwarded-Proto": "https"}, {"Origin": "https://scores.example"}])
def test_the_cookie_is_secure_over_https(person, shared, headers):
    assert cookie_of(sign_in(person, shared.key, headers))["secure"] is True


def test_the_cookie_opens_pages_and_nothing_else(person, shared):
    token = cookie_of(sign_in(person, shared.key)).value
    for response in (
        person.get(PAGE, headers={"Accept": "application/json"}),
        person.get(f"/borrowers/{BORROWERS[0]}/history"),
        person.post("/score", json={"borrower_id": BORROWERS[0]}),
        person.post("/events", json={"borrowers": [{"borrower_id": "by cookie"}]}),
        person.get(PAGE, headers={"Authorization": f"Bearer {token}"}),
    ):
        assert response.status_code == 401


def test_a_sign_in_works_on_another_replica_until_its_key_is_revoked(person, replica, shared):
    sign_in(person, shared.new_key("leaver", ["explain"]))
    person.base_url = replica.base_url
    assert is_let_in(person)
    with writing(shared.database.service) as connection:
        keys.revoke(connection, "leaver")
    assert not is_let_in(person)


def test_a_copy_of_the_cookie_is_useless_after_signing_out(person, shared):
    token = cookie_of(sign_in(person, shared.key)).value
    assert person.post("/sign-out").headers["location"] == "/sign-in"
    assert not person.cookies
    person.cookies.set(COOKIE, token)
    assert not is_let_in(person)


def test_a_sign_in_expires(person, shared):
    sign_in(person, shared.key)
    with writing(shared.database.service) as connection:
        connection.execute(sign_ins.update().values(expires_at=sign_ins.c.expires_at - 12 * 3_600_000_000))
    assert not is_let_in(person)


def test_a_wrong_key_or_another_sites_form_sets_no_cookie(person, shared):
    scorer = shared.new_key("scorer", ["score"])
    for response, status in [
        (sign_in(person, ""), 401),
        (sign_in(person, "clé\0"), 401),
        (sign_in(person, scorer), 403),
        (sign_in(person, shared.key, {"Sec-Fetch-Site": "cross-site"}), 403),
    ]:
        assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")
        assert scorer not in response.text
    assert not person.cookies


@pytest.mark.parametrize(
    "address", ["https://else.example", "//else.example", "/\\else.example", "/\t/else.example", "/a\r\nb: c", "x", ""]
)
def test_signing_in_never_leads_to_another_site(person, shared, address):
    assert sign_in(person, shared.key, next=address).headers["location"] == "/"


def test_pages_are_not_cached_and_may_run_no_script(person, shared):
    sign_in(person, shared.key)
    for address in ("/", "/sign-in", PAGE, "/explain/nobody", "/explain"):
        headers = person.get(address).headers
        assert headers["cache-control"] == "no-store"
        assert headers["content-security-policy"].startswith("default-src 'none'; style-src 'self';")
