import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from app import limits
from app.store import ledger
from app.store.database import writing
from tests.servers import wait_until
from tests.serving import BORROWERS, loan, together


def test_a_receipt_counts_new_changed_and_unchanged_rows(client):
    rows = [loan("counted"), loan("counted", due_date="2025-04-10")]
    assert client.events(repayments=rows).json()["new"] == 2
    receipt = client.events(repayments=[rows[0], rows[1] | {"due_amount": 90}]).json()
    counts = {"new": 0, "changed": 1, "unchanged": 1, "skipped": 0}
    assert receipt == counts | {"tables": {"repayments": counts}}


def test_one_bad_row_stores_none(client):
    response = client.events(repayments=[loan("half"), loan("half", due_date="2025-13-01")])
    assert (response.status_code, response.json()["field"]) == (422, "repayments[1].due_date")
    assert client.history("half").status_code == 404


def test_history_shows_what_was_known_then(client):
    client.events(repayments=[loan("seen", paid_date="2025-03-15")]).raise_for_status()
    for as_of, days, overdue in [("2025-03-10", 0, None), ("2025-03-12", 2, True), ("2025-06-01", 5, True)]:
        (instalment,) = client.history("seen", as_of=as_of).json()["instalments"]
        assert (instalment["days_overdue"], instalment["overdue"]) == (days, overdue)
    typed = client.get("/borrowers/seen/history?as_of=2025-03-12T10:00:00+01:00")
    assert typed.json() == client.history("seen", as_of="2025-03-12T09:00:00Z").json()
    assert client.history("seen", as_of="soon").json()["field"] == "as_of"
    assert client.history("a\0b").json()["field"] == "borrower_id"


def test_an_event_acknowledged_by_one_replica_is_in_the_next_score_of_another(client, replica):
    for month in range(3, 7):
        sender, scorer = (client, replica) if month % 2 else (replica, client)
        day = f"2025-{month:02}-10"
        sender.events(repayments=[loan("roaming", due_date=day, paid_date=day)]).raise_for_status()
        assert scorer.scored("roaming")["attention"][-1]["due_date"] == day


def test_events_wait_for_an_import_while_scores_go_on(shared, client):
    """They queue up, so they also show that requests stored together fare as they would alone."""
    client.events(repayments=[loan("payer", paid_date="2025-03-01", paid_amount=40)]).raise_for_status()
    twin = {"borrower_id": "twin", "date": "2025-01-01", "institution_type": "bank"}
    rounds = [
        [{"repayments": [loan(f"queued{number}")]} for number in range(5)],
        [{"inquiries": [twin]}, {"inquiries": [twin]}, {"repayments": [loan("queued0")]}],
        [{"repayments": [loan("queued5")]}, {"repayments": [loan("payer", paid_date="2025-03-02", paid_amount=10)]}],
    ]
    answers = []
    for bodies in rounds:
        with ThreadPoolExecutor(8) as pool:
            with writing(shared.database.ledger) as importing:
                ledger.take_turn(importing)
                batcher = client.service.events._batcher
                first = pool.submit(client.events, borrowers=[{"borrower_id": "first"}])
                wait_until(lambda batcher=batcher: batcher._running and not batcher._waiting)
                sent = [pool.submit(client.events, **body) for body in bodies]
                wait_until(lambda batcher=batcher, sent=sent: len(batcher._waiting) == len(sent))
                assert client.score(BORROWERS[0]).status_code == 200
                assert client.score("if", events={"repayments": [loan("if")]}, dry_run=True).status_code == 200
                assert not any(future.done() for future in [first, *sent])
            answers.append([future.result().json() for future in sent])
    assert [answer["new"] for answer in answers[0]] == [1] * 5
    assert sorted((answer["new"], answer["unchanged"]) for answer in answers[1]) == [(0, 1), (0, 1), (1, 0)]
    assert (answers[2][0]["new"], answers[2][1]["status"]) == (1, 409)
    assert len(client.history("twin").json()["inquiries"]) == 1
    assert [client.history(f"queued{number}").status_code for number in range(6)] == [200] * 6


def test_concurrent_events_for_one_borrower_are_all_kept(client, replica):
    def send(number):
        return (client, replica)[number % 2].events(repayments=[loan("busy", loan_id=f"L{number}")]).status_code

    assert together(send, 6) == [200] * 6
    assert len(client.history("busy").json()["instalments"]) == 6


@pytest.mark.parametrize("route", ["/events", "/score"])
@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "JSON"),
        (b"\xff{}", 400, "UTF-8"),
        (b"[]", 400, "object"),
        (b'{"inquiries": [], "inquiries": []}', 422, "inquiries is given twice"),
        (b'{"a":' + b"[" * limits.JSON_DEPTH + b"]" * limits.JSON_DEPTH + b"}", 413, "nested"),
        (b"[" * 100_000, 413, "nested"),
    ],
    ids=["empty", "not text", "a list", "a repeated field", "deep", "very deep"],
)
def test_a_body_that_is_not_plain_json_is_refused(client, route, body, status, words):
    problem = client.post(route, content=body).json()
    assert problem["status"] == status
    assert words in problem["detail"]


def test_a_body_past_the_limit_is_refused_whether_or_not_it_says_its_length(client, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_BYTES", 1000)
    body = json.dumps({"repayments": [loan("large", loan_id=str(number)) for number in range(20)]}).encode()
    for content in (body, iter([body[:900], body[900:]])):
        assert client.post("/events", content=content).json()["code"] == "too_large"
    assert client.post("/sign-in", data={"key": "x" * 100_000}).json()["code"] == "too_large"
    assert client.history("large").status_code == 404
