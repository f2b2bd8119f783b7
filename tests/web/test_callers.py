import pytest
import sqlalchemy as sa

from app.store import keys
from app.store.database import reading, writing
from app.store.service_tables import keys as key_rows
from tests.serving import BORROWERS, authorized, loan, together

B = BORROWERS[0]
ROUTES = [
    ("score", "POST", "/score", {"borrower_id": B}),
    ("ingest", "POST", "/events", {}),
    ("explain", "GET", f"/explain/{B}", None),
    ("explain", "GET", f"/borrowers/{B}/history", None),
    (None, "GET", "/metrics", None),
]


@pytest.mark.parametrize(("scope", "method", "path", "body"), ROUTES)
def test_each_route_needs_a_key_with_its_scope(shared, client, scope, method, path, body):
    def call(headers):
        return client.request(method, path, json=body, headers=headers)

    for headers in ({"Authorization": ""}, authorized("lc_wrong"), {"Authorization": f"Basic {shared.key}"}):
        assert (call(headers).status_code, call(headers).headers["www-authenticate"]) == (401, "Bearer")
    for held in keys.SCOPES:
        headers = authorized(shared.new_key("scoped", [held]))
        assert [call(headers).status_code for _ in range(2)] == [200 if scope in (held, None) else 403] * 2


def test_only_health_and_docs_are_open(client):
    for path in ("/livez", "/readyz", "/docs", "/openapi.json"):
        assert client.get(path, headers={"Authorization": ""}).status_code == 200


def test_events_and_reasons_in_a_score_need_their_own_scopes(shared, client):
    headers = authorized(shared.new_key("scorer", ["score"]))
    for field, value in [("events", {"repayments": [loan("smuggled")]}), ("explain", True)]:
        problem = client.score(B, headers, **{field: value}).json()
        assert (problem["status"], problem["field"]) == (403, field)
    assert client.history("smuggled").status_code == 404


def test_a_key_is_stored_only_as_a_hash(shared):
    with reading(shared.database.service) as connection:
        stored = str(connection.execute(sa.select(key_rows)).all())
    assert keys.hash_of(shared.key) in stored
    assert shared.key.rpartition("_")[2] not in stored


@pytest.mark.parametrize(
    "fields",
    [{}, {"dry_run": True}, {"borrower_id": "nobody"}, {"wrong": 1}, {"events": {"repayments": [loan("ghost")]}}],
)
def test_a_revoked_key_fails_at_once_on_every_replica(shared, client, replica, fields):
    headers = authorized(shared.new_key("leaving"))
    for server in (client, replica):
        server.score(B, headers).raise_for_status()
    with writing(shared.database.service) as connection:
        keys.revoke(connection, "leaving")
    before = shared.stored_scores()
    for server in (client, replica):
        assert server.post("/score", json={"borrower_id": B} | fields, headers=headers).status_code == 401
    assert (shared.stored_scores(), client.history("ghost").status_code) == (before, 404)


def test_a_rate_limit_counts_over_all_replicas_and_spares_other_keys(shared, client, replica):
    headers = authorized(shared.new_key("limited", rate_limit=3))
    responses = together(lambda number: (client, replica)[number % 2].score(B, headers), 10)
    assert sorted(response.status_code for response in responses) == [200] * 3 + [429] * 7
    assert 1 <= int(client.get("/metrics", headers=headers).headers["retry-after"]) <= 20
    assert client.score(B).status_code == 200


def test_an_allowance_refills_evenly(shared, monkeypatch):
    key_id = shared.new_key("steady", rate_limit=6).split("_")[1]
    with writing(shared.database.service) as connection:
        for second, requests, passed, wait in [(0, 9, 6, 10), (4, 1, 0, 6), (25, 5, 2, 5), (999, 9, 6, 10)]:
            monkeypatch.setattr(keys, "now", lambda second=second: 10**15 + second * 10**6)
            assert keys.spend(connection, key_id, requests) == (passed, wait)


@pytest.mark.parametrize("with_events", [False, True])
def test_fifty_concurrent_requests_with_one_idempotency_key_store_one_score(shared, client, replica, with_events):
    borrower, headers = f"once {with_events}", {"Idempotency-Key": f"order {with_events}"}
    client.events(repayments=[loan(borrower)]).raise_for_status()
    fields = {"as_of": None, "events": {"repayments": [loan(borrower, loan_id="L2")]} if with_events else None}
    responses = together(
        lambda n: (client, replica)[n % 2].score(borrower, headers, **fields), 6 if with_events else 50
    )
    assert {response.status_code for response in responses} == {200}
    assert len({response.content for response in responses}) == shared.stored_scores(borrower) == 1

    other_body = client.score(borrower, headers, events={"repayments": [loan(borrower, loan_id="L3")]})
    assert (other_body.status_code, other_body.json()["field"]) == (422, "Idempotency-Key")
    assert client.score(borrower, headers).status_code == 422
    assert len(client.history(borrower).json()["instalments"]) == 1 + with_events


def test_idempotency_keys_belong_to_a_caller_whichever_key_it_uses(shared, client):
    def score_id(name, body):
        headers = authorized(shared.new_key(name)) | {"Idempotency-Key": "1"}
        return client.post("/score", content=body, headers=headers).json()["score_id"]

    first = score_id("shop", f'{{"borrower_id":"{B}","principal":5}}')
    assert score_id("shop", f'{{ "principal": 5, "borrower_id": "{B}" }}') == first
    assert score_id("bank", f'{{"borrower_id":"{B}","principal":5}}') != first


def test_of_a_repeated_header_the_first_counts(client):
    first = client.score(B, {"Idempotency-Key": "the caller's"})
    again = client.score(B, [("Idempotency-Key", "the caller's"), ("Idempotency-Key", "a proxy's")])
    assert again.json()["score_id"] == first.json()["score_id"]


def test_a_refused_or_dry_request_leaves_its_idempotency_key_unused(client):
    headers = {"Idempotency-Key": "unspent"}
    assert client.score("not yet", headers).status_code == 404
    assert client.score(B, headers, dry_run=True).json()["score_id"] is None
    assert client.score(B, headers).json()["score_id"]
