import json
import math
from urllib.parse import quote

import numpy as np
import pytest

from app import limits
from app.scoring import scorer
from app.scoring.contract import Score
from app.scoring.prediction import predict
from app.scoring.recollection import recollect
from app.store import scores
from app.store.database import reading
from tests.serving import AS_OF, BORROWERS, loan, together
from tests.trained import trained


def risk(answer):
    return answer["overdue_probability"], answer["default_probability"]


def test_an_answer_has_both_probabilities_the_repayment_and_the_attention(client):
    instalments = [
        loan("ann", due_date="2025-03-10", paid_date="2025-03-15"),
        loan("ann", due_date="2025-04-10", paid_date="2025-04-10"),
        loan("ann", due_date="2025-05-10", due_amount=120.5),
    ]
    client.events(repayments=instalments).raise_for_status()
    answer = client.scored("ann", as_of="2025-04-20")
    assert list(answer) == list(Score.model_fields)
    Score.model_validate(answer)
    assert answer["model_version"] == trained().bundle.version
    assert answer["repayment"] == {"loan_id": "L1", "due_date": "2025-05-10", "due_amount": 120.5}
    steps = [(step["loan_id"], step["due_date"], step["days_overdue"]) for step in answer["attention"]]
    assert steps == [("L1", "2025-03-10", 5), ("L1", "2025-04-10", 0)]
    assert sum(step["weight"] for step in answer["attention"]) == pytest.approx(1, abs=1e-6)
    for model in ("overdue", "default"):
        good_odds = 1 / answer[f"{model}_probability"] - 1
        assert answer[f"{model}_points"] == round(600 + 20 * math.log2(good_odds / 50))


def test_attention_covers_the_last_fifteen_repayments(client):
    days = [f"2025-03-{day:02}" for day in range(1, 21)]
    client.events(repayments=[loan("long", due_date=day, paid_date=day) for day in days]).raise_for_status()
    assert [step["due_date"] for step in client.scored("long")["attention"]] == days[5:]


def test_a_request_alone_and_among_others_gets_the_same_probabilities(client):
    alone = [risk(client.scored(borrower)) for borrower in BORROWERS[:24]]
    among = together(lambda number: client.scored(BORROWERS[number]), 24)
    assert [answer["borrower_id"] for answer in among] == BORROWERS[:24]
    np.testing.assert_allclose(list(map(risk, among)), alone, atol=1e-6, rtol=0)
    assert len(set(alone)) > 12


def test_rows_after_as_of_change_nothing(client):
    client.events(repayments=[loan("later", paid_date="2025-03-10")]).raise_for_status()
    before = client.scored("later", as_of="2025-04-01")
    client.events(
        repayments=[loan("later", loan_id="L2", start_date="2025-04-02", due_date="2025-05-02")],
        inquiries=[{"borrower_id": "later", "date": "2025-04-02", "institution_type": "bank"}],
    ).raise_for_status()
    assert client.scored("later", as_of="2025-04-01") | {"score_id": None} == before | {"score_id": None}
    assert risk(client.scored("later", as_of="2025-06-01")) != risk(before)


def test_a_stored_score_can_be_computed_again_after_a_correction(shared, client):
    client.events(repayments=[loan("kept", paid_date="2025-03-20")]).raise_for_status()
    answer = client.scored("kept", due_date="2026-01-31T23:30:00-08:00", due_amount="250.5", product=" Card ")
    client.events(repayments=[loan("kept", paid_date="2025-03-10", recorded_at="2025-03-21")]).raise_for_status()
    with reading(shared.database.service) as connection:
        stored = scores.find(connection, "kept", answer["score_id"])
        assert scores.find(connection, "ann", answer["score_id"]) is None
    assert (stored.answer, stored.caller, stored.request["product"]) == (answer, "tester", "card")
    bundle = trained().bundle
    again = predict(bundle, recollect(shared.database, stored, bundle.policy)[1])
    for model in ("overdue", "default"):
        np.testing.assert_array_equal(again.inputs[model], stored.inputs[model])


@pytest.mark.parametrize(
    ("rows", "asked", "notices"),
    [
        ([], {}, ["no_repayment_history", "no_repayment_terms"]),
        ([{}], {"as_of": "2025-03-10"}, ["no_repayment_history"]),
        ([{}], {"as_of": "2025-03-11"}, ["no_repayment_terms", "already_overdue"]),
        ([{}], {"due_amount": 5}, ["already_overdue", "already_in_default"]),
        ([{"paid_date": "2025-03-10"}], {"loan_id": "L1", "due_date": "2025-03-10"}, ["already_settled"]),
        ([{"paid_date": "2025-03-10"}], {"due_amount": 5, "product": "airship"}, ["unseen_category"]),
        ([{"paid_date": "2025-03-10"}], {"due_amount": 5, "as_of": "2199-12-31"}, ["stale_feed"]),
    ],
)
def test_notices(client, rows, asked, notices):
    events = {"borrowers": [{"borrower_id": "noticed"}], "repayments": [loan("noticed", **row) for row in rows]}
    assert client.scored("noticed", events=events, dry_run=True, **asked)["notices"] == notices


def test_every_id_is_its_own_borrower_in_every_route(client):
    ids = ["007", "7", "NA", "9007199254740993", "a/b", "José", "a/history", "a", "a%2Fb", "x?y#z", "two words", "/"]
    rows = [loan(borrower_id, due_amount=100 + number) for number, borrower_id in enumerate(ids)]
    client.events(repayments=rows).raise_for_status()
    for number, borrower_id in enumerate(ids):
        answer = client.scored(borrower_id, as_of="2025-03-01")
        assert (answer["borrower_id"], answer["repayment"]["due_amount"]) == (borrower_id, 100 + number)
        assert client.history(borrower_id).json()["instalments"][0]["due_amount"] == 100 + number
        assert client.get(f"/explain/{quote(borrower_id, safe='')}").json()["score_id"] == answer["score_id"]
    assert client.scored(" 007 ", loan_id="L1 ", as_of="2025-03-01")["repayment"]["due_amount"] == 100
    assert client.scored(9007199254740993)["borrower_id"] == "9007199254740993"


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"due_amout": 5}, "due_amout"),
        ({"due_amount": math.nan}, "due_amount"),
        ({"principal": math.inf}, "principal"),
        ({"principal": 10**400}, "principal"),
        ({"principal": -1}, "principal"),
        ({"principal": True}, "principal"),
        ({"as_of": "1899-12-31"}, "as_of"),
        ({"as_of": "2026-02-30"}, "as_of"),
        ({"as_of": "03/04/2026"}, "as_of"),
        ({"as_of": "2026-03-10T14:30:00." + "1" * 50}, "as_of"),
        ({"as_of": 1767225600}, "as_of"),
        ({"due_date": "9999-12-31T23:00:00-12:00"}, "due_date"),
        ({"borrower_id": "a\0b"}, "borrower_id"),
        ({"borrower_id": ""}, "borrower_id"),
        ({"borrower_id": 7.0}, "borrower_id"),
        ({"loan_id": "x" * (limits.ID_CHARACTERS + 1)}, "loan_id"),
        ({"product": "\ud800"}, "product"),
        ({"dry_run": "no"}, "dry_run"),
        ({"events": {"inquiries": [{"borrower_id": "refused", "date": "soon"}]}}, "inquiries"),
    ],
)
def test_a_bad_field_is_named_and_nothing_is_stored(shared, client, fields, field):
    body = {"borrower_id": "refused", "events": {"repayments": [loan("refused")]}} | fields
    response = client.post("/score", content=json.dumps(body))
    assert (response.status_code, response.headers["content-type"]) == (422, "application/problem+json")
    assert field in response.json()["field"]
    assert field in response.json()["detail"]
    assert client.history("refused").status_code == 404
    assert shared.stored_scores("refused") == 0


def test_a_score_for_an_unknown_borrower_stores_none_of_its_events(client):
    response = client.score("nobody", events={"repayments": [loan("bystander")]})
    assert (response.status_code, response.json()["code"]) == (404, "unknown_borrower")
    assert client.history("bystander").status_code == 404


def test_a_dry_run_gives_the_real_score_and_stores_nothing(shared, client):
    events = {"repayments": [loan("iffy", paid_date="2025-03-25")]}
    dry = client.scored("iffy", events=events, dry_run=True)
    assert (dry["score_id"], client.history("iffy").status_code, shared.stored_scores("iffy")) == (None, 404, 0)
    assert client.scored("iffy", events=events) | {"score_id": None} == dry
    assert client.scored("iffy", dry_run=True) == dry
    assert shared.stored_scores("iffy") == 1


def test_a_score_as_of_now_sees_its_own_events(client):
    events = {"repayments": [{"borrower_id": "fresh", "due_date": "2199-01-01", "due_amount": 70}]}
    for dry_run in (True, False):
        assert client.scored("fresh", as_of=None, events=events, dry_run=dry_run)["repayment"]["due_amount"] == 70


def test_explain_adds_reasons_that_sum_to_the_score(client):
    answer = client.scored(BORROWERS[0], explain=True)
    assert risk(answer) == pytest.approx(risk(client.scored(BORROWERS[0])), abs=1e-6)
    total = answer["default"]["base"] + sum(one["log_odds"] for one in answer["default"]["contributions"])
    assert 1 / (1 + math.exp(-total)) == pytest.approx(answer["default_probability"], abs=0.002)


def test_a_request_that_breaks_scoring_fails_alone(client, monkeypatch):
    def draft(bundle, state, asks, found):
        if any(ask.request.borrower_id == BORROWERS[3] for ask in asks):
            raise ValueError(BORROWERS[3])
        return real(bundle, state, asks, found)

    real = scorer.draft
    monkeypatch.setattr(scorer, "draft", draft)
    responses = together(lambda number: client.score([*BORROWERS[:15], "nobody"][number]), 16)
    assert [response.status_code for response in responses] == [200] * 3 + [500] + [200] * 11 + [404]
    assert BORROWERS[3] not in responses[3].text


def test_a_very_long_history_is_scored_apart_to_the_same_answer(shared, client, monkeypatch):
    usual, before = client.scored(BORROWERS[1]), shared.stored_scores()
    monkeypatch.setattr(scorer, "LONG_HISTORY_BYTES", 0)
    assert client.scored(BORROWERS[1], as_of=AS_OF) | {"score_id": None} == usual | {"score_id": None}
    assert shared.stored_scores() == before + 1
