import csv
import math
from urllib.parse import quote

import pytest
from typer.testing import CliRunner

from app.scoring.explanation import REASON_COLUMNS
from app.scoring.explanation_schema import Explanation
from app.store import ledger, registry
from app.store.database import writing
from benchmarks.faithfulness import faithfulness
from latecast.commands.score import cli
from tests.servers import wait_until
from tests.serving import AS_OF, BORROWERS, authorized, challenger, loan
from tests.trained import trained
from training.samples import samples_for

MODELS = ("overdue", "default")


def explained(client, borrower_id, **query):
    return client.get(f"/explain/{quote(borrower_id, safe='')}", params=query).raise_for_status().json()


def late_payer(borrower_id):
    return [
        loan(
            borrower_id, start_date="2025-07-01", due_date=f"2025-{month:02}-01", paid_date=f"2025-{month:02}-{day:02}"
        )
        for month, day in [(8, 1), (9, 1), (10, 1), (11, 21), (12, 13)]
    ]


def test_an_explanation_repeats_its_score_and_adds_up_to_it(client):
    for borrower_id in BORROWERS[:15]:
        score = client.scored(borrower_id)
        found = explained(client, borrower_id)
        assert found.items() >= score.items()
        assert Explanation.model_validate(found).model_dump(mode="json") == found
        for model in MODELS:
            account, probability = found[model], score[f"{model}_probability"]
            total = account["base"] + sum(one["log_odds"] for one in account["contributions"])
            assert total == pytest.approx(math.log(probability / (1 - probability)), abs=1e-4)
            sizes = [reason["log_odds"] for reason in account["reasons"]]
            assert sizes == sorted(sizes, reverse=True)
            for reason in account["reasons"]:
                parts = [one["log_odds"] for one in account["contributions"] if one["code"] == reason["code"]]
                assert 0 < reason["log_odds"] == pytest.approx(sum(parts))


def test_a_late_payer_is_told_so_in_their_own_facts(client):
    client.scored("tardy", events={"repayments": late_payer("tardy")})
    reason = explained(client, "tardy")["overdue"]["reasons"][0]
    assert reason["code"] == "late_repayments"
    assert reason["text"].startswith("2 of the last 5 repayments were ")
    assert reason["text"].endswith("the latest by 12 days (due 1 Dec 2025) and the worst by 20 days.")


@pytest.mark.parametrize("repayments", [0, 1, 3])
def test_one_who_always_paid_on_time_is_never_told_of_lateness(client, repayments):
    name = f"punctual-{repayments}"
    client.scored(name, events={"borrowers": [{"borrower_id": name}], "repayments": late_payer(name)[:repayments]})
    assert "late_repayments" not in [reason["code"] for reason in explained(client, name)["reasons"]]


def test_reasons_with_the_score_are_those_of_its_later_explanation(client):
    answer = client.scored(BORROWERS[20], explain=True, product="Never Seen", principal=90_000, due_amount=30_000)
    later = explained(client, BORROWERS[20], score_id=answer["score_id"])
    assert answer["reasons"] and later.items() >= answer.items()


def test_later_events_corrections_and_models_leave_an_explanation_as_it_was(deployment):
    with deployment.served() as client:
        inquiry = {"borrower_id": "B", "inquiry_id": "I", "date": "2025-12-01", "institution_type": "p2p"}
        first = client.scored("B", events={"repayments": late_payer("B"), "inquiries": [inquiry]})["score_id"]
        before = explained(client, "B")
        corrected = [row | {"paid_date": row["due_date"], "recorded_at": row["due_date"]} for row in late_payer("B")]
        client.events(repayments=corrected, inquiries=[inquiry | {"void": True}]).raise_for_status()
        version = deployment.publish(challenger()).version
        registry.promote(deployment.database, deployment.settings.home, version)
        wait_until(lambda: client.scored("B")["model_version"] == version)
        latest = explained(client, "B")
        assert latest["default"] is None
        assert "late_repayments" in {reason["code"] for reason in before["reasons"]} - {
            reason["code"] for reason in latest["reasons"]
        }
    with deployment.served() as restarted:
        assert explained(restarted, "B", score_id=first) == before


def test_a_borrower_never_scored_is_scored_once(client, shared):
    client.events(repayments=[loan("unscored")]).raise_for_status()
    assert explained(client, "unscored") == explained(client, "unscored")
    assert shared.stored_scores("unscored") == 1


def test_what_cannot_be_explained_is_refused_and_stores_nothing(client, shared):
    client.events(repayments=[loan("other")]).raise_for_status()
    someone_elses = client.scored(BORROWERS[0])["score_id"]
    for address, headers, status, code in [
        (f"/explain/other?score_id={someone_elses}", {}, 404, "unknown_score"),
        ("/explain/nobody", {}, 404, "unknown_borrower"),
        ("/explain/other?score_id=%00", {}, 422, "invalid_request"),
        ("/explain?borrower_id=", {}, 422, "invalid_request"),
        ("/explain/other", {"Authorization": ""}, 401, "unauthenticated"),
        ("/explain/other", authorized(shared.new_key("scorer", ["score"])), 403, "forbidden"),
    ]:
        response = client.get(address, headers=headers)
        assert (response.status_code, response.json()["code"]) == (status, code)
    assert shared.stored_scores("other") == shared.stored_scores("nobody") == 0


@pytest.mark.parametrize("borrower_id", ["a/b", "<b>x</b>", "a?b#c", "José", "007", "100%"])
def test_any_id_is_reachable_by_path_and_by_query(client, borrower_id):
    client.events(borrowers=[{"borrower_id": borrower_id}]).raise_for_status()
    found = explained(client, borrower_id)
    assert found["borrower_id"] == borrower_id
    assert client.get("/explain", params={"borrower_id": borrower_id}).json() == found


def test_a_new_wording_reaches_a_stored_score_without_training(deployment):
    with deployment.served() as client:
        client.scored("B", events={"repayments": late_payer("B")})
        with writing(deployment.database.ledger) as connection:
            ledger.save_policy(connection, trained().policy.updated({"reasons": {"late_repayments": "{late}/{count}"}}))
        assert explained(client, "B")["overdue"]["reasons"][0]["text"] == "2/5"
        assert client.scored("B", explain=True)["overdue"]["reasons"][0]["text"] == "2/5"


def test_a_file_of_scores_has_the_same_key_factors(client, shared, tmp_path):
    requests, output = tmp_path / "requests.csv", tmp_path / "scores.csv"
    requests.write_text("borrower_id,as_of\n" + "".join(f"{one},{AS_OF}\n" for one in [*BORROWERS[:6], "nobody"]))
    result = CliRunner().invoke(cli, [str(requests), "--output", str(output), "--explain"], env=shared.environment)
    assert result.exit_code == 0, result.output
    *known, unknown = csv.DictReader(output.read_text(encoding="utf-8-sig").splitlines())
    assert not any(unknown[name] for name in REASON_COLUMNS)
    for row in known:
        answer = client.scored(row["borrower_id"], explain=True)
        factors = [
            factor[part] for model in MODELS for factor in answer[model]["key_factors"] for part in ("code", "text")
        ]
        assert [row[name] for name in REASON_COLUMNS if row[name]] == factors


@pytest.mark.parametrize("model", MODELS)
def test_the_top_reason_is_what_raises_the_risk(model):
    book = trained().book
    moments = samples_for(book, model, 0)[0].moments
    found = faithfulness(trained().bundle, model, moments, book.histories.words(), most=500)
    assert found.lowered >= 0.95
    assert found.top_fall > 2 * max(found.other_fall, 0)
