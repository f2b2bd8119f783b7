import csv
import http.client
import io
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from app.monitoring import as_it_stood
from app.store import registry, scores
from app.store.database import reading, writing
from tests.lending import inquiry, instalment, payment
from tests.monitoring.portfolios import command, score, send
from tests.serving import BORROWERS, Deployment, authorized, challenger, loan

CALLERS, ROUNDS = 10, 10


def corrected(settings):
    return list(csv.DictReader(io.StringIO(command(settings, "replay", "--corrected").stdout)))


def change(engine, statement, **values):
    with writing(engine) as connection:
        assert connection.execute(sa.text(statement), values).rowcount


@pytest.mark.parametrize(("settings", "total"), [("sqlite", 10_000), ("postgresql", 1000)], indirect=["settings"])
def test_scores_made_amid_events_corrections_and_a_promotion_replay_with_no_difference(settings, total):
    with Deployment(settings) as deployment, deployment.served() as client, ThreadPoolExecutor(CALLERS) as pool:
        deployment.publish(challenger())

        def call(seed):
            draw, connection = random.Random(seed), http.client.HTTPConnection("127.0.0.1", client.base_url.port)
            headers = authorized(deployment.key) | {"Content-Type": "application/json"}
            for _ in range(total // CALLERS // ROUNDS):
                asked = {"borrower_id": draw.choice(BORROWERS)} | draw.choice(
                    [{}, {"as_of": "2025-06-01"}, {"loan_id": "extra"}, {"product": "Car", "due_amount": 12.5}]
                )
                if draw.random() < 0.002:
                    pulled = {"borrower_id": asked["borrower_id"], "date": "2025-05-20", "institution_type": "p2p"}
                    asked |= {"events": {"inquiries": [pulled]}, "explain": True}
                connection.request("POST", "/score", json.dumps(asked), headers)
                answer = connection.getresponse()
                assert (answer.status, answer.read())[0] == 200
            connection.close()

        for number in range(ROUNDS):
            calls = [pool.submit(call, number * CALLERS + caller) for caller in range(CALLERS)]
            some = BORROWERS[number % 3 :: 3]
            terms = [loan(one, loan_id="extra", due_amount=100 + number) for one in some]
            paid = {"payment_id": f"X{number % 2}", "loan_id": "extra", "paid_date": f"2025-03-{5 + 2 * number:02}"}
            client.events(repayments=terms).raise_for_status()
            payments = [paid | {"borrower_id": one, "amount": 60, "void": number == 7} for one in some]
            client.events(payments=payments).raise_for_status()
            if number == ROUNDS // 2:
                registry.promote(deployment.database, settings.home, challenger().version)
            for done in calls:
                done.result()

        with reading(deployment.database.service) as connection:
            spread = sa.text("SELECT count(DISTINCT model_version), count(DISTINCT position) FROM scores")
            versions, positions = connection.execute(spread).one()
    assert versions == 2 and positions > ROUNDS
    replayed = command(settings, "replay")
    assert (replayed.exit_code, replayed.stdout) == (0, f"Replayed {total:,} scores: no difference.\n")


@pytest.fixture
def two_scores(database):
    for one in ("B1", "B2"):
        paid = instalment(borrower_id=one, paid_date="2026-03-14")
        send(database, paid, instalment(borrower_id=one, due_date="2026-04-10"), inquiry("2026-02-01", borrower_id=one))
    return score(database, [{"borrower_id": one, "as_of": "2026-03-20"} for one in ("B1", "B2")])


def rewritten(database, row, alter):
    with reading(database.service) as connection:
        stored = scores.find(connection, row.borrower_id)
    alter(stored)
    texts = (json.dumps(part).encode() for part in (stored.request, stored.answer))
    return scores.record_of(*texts, [values.tobytes() for values in stored.inputs.values()])


TAMPERINGS = {
    "a row": ("ledger", "UPDATE repayments SET paid_date = paid_date - 432000000000", "attention"),
    "a deleted row": ("ledger", "DELETE FROM inquiries", "default input"),
    "the probability's column": ("service", "UPDATE scores SET overdue_probability = 0.001", "overdue_probability"),
    "the time": ("service", "UPDATE scores SET as_of = as_of + 1000000", "as_of"),
    "the position": ("service", "UPDATE scores SET position = 0", "repayment"),
    "the version": ("service", "UPDATE scores SET model_version = 'gone'", "model"),
    "the record's bytes": ("service", "UPDATE scores SET record = substr(record, 1, 100)", "record"),
}


def test_a_rewritten_record_is_reported(settings, database, two_scores):
    first = two_scores[0]
    alterations = {
        "overdue_probability": lambda stored: stored.answer.update(overdue_probability=0.001),
        "overdue input": lambda stored: stored.inputs["overdue"].fill(1),
        "repayment": lambda stored: stored.request.update(due_amount=5),
    }
    records = {field: rewritten(database, first, alter) for field, alter in alterations.items()}
    for field, record in records.items():
        change(database.service, "UPDATE scores SET record = :record WHERE borrower_id = 'B1'", record=record)
        found = command(settings, "replay")
        assert found.exit_code == 3 and f"{first.score_id}  borrower 'B1'  {field}" in found.stdout
        assert found.stdout.endswith("Replayed 2 scores: 1 differ.\n")


@pytest.mark.parametrize("kind", TAMPERINGS)
@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_an_altered_table_is_reported(settings, database, two_scores, kind):
    part, statement, field = TAMPERINGS[kind]
    change(getattr(database, part), f"{statement} WHERE borrower_id = 'B1'")
    found = command(settings, "replay")
    assert found.exit_code == 3 and f"borrower 'B1'  {field}" in found.stdout and "'B2'" not in found.stdout


def test_replay_does_not_rely_on_the_packed_table_and_can_be_narrowed(settings, database, two_scores, monkeypatch):
    monkeypatch.setattr(as_it_stood, "_ROWS_AT_ONCE", 1)
    change(database.ledger, "UPDATE histories SET instalments = :nothing", nothing=b"")
    assert command(settings, "replay").stdout == "Replayed 2 scores: no difference.\n"
    assert command(settings, "replay", "--borrower", "B2").stdout.startswith("Replayed 1 score")
    assert command(settings, "replay", "--before", "2020-01-01").stdout.startswith("Replayed 0 scores")
    assert command(settings, "replay", "--since", "2020-01-01").stdout.startswith("Replayed 2 scores")
    assert command(settings, "replay", "--since", "yesterday").exit_code == 2


def test_a_correction_lists_the_scores_that_used_the_old_row(settings, database, two_scores):
    before_it_was_paid = score(database, [{"borrower_id": "B1", "as_of": "2026-03-01"}])
    send(database, instalment(paid_date="2026-03-10", recorded_at=None))
    (after,) = score(database, [{"borrower_id": "B1", "as_of": "2026-03-20"}])

    (listed,) = corrected(settings)
    assert listed["score_id"] == two_scores[0].score_id != before_it_was_paid[0].score_id
    assert listed["corrected"] == "instalment due 2026-03-10 of loan L1"
    assert float(listed["overdue_probability"]) == two_scores[0].overdue_probability
    assert float(listed["overdue_probability_now"]) == pytest.approx(after.overdue_probability, abs=1e-6)
    assert command(settings, "replay").exit_code == 0


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (instalment(due_date="2026-04-10", paid_date="2026-04-09"), None),
        (payment("2026-03-02", loan_id="L2", reversed_date="2026-03-25"), None),
        (payment("2026-03-22", loan_id="L2", amount=1), None),
        (inquiry("2026-03-01"), None),
        (instalment(due_date="2026-04-10", due_amount=90), "instalment due 2026-04-10 of loan L1"),
        (instalment(due_date="2026-04-10", paid_date="2026-03-19"), "instalment due 2026-04-10 of loan L1"),
        (payment("2026-03-02", loan_id="L2", reversed_date="2026-03-05"), "payment P2026-03-02"),
        (payment("2026-03-02", loan_id="L2", amount=1, recorded_at="2026-05-01"), "payment P2026-03-02"),
        (inquiry("2026-02-01", void=True), "inquiry at bank"),
        (("borrowers", {"income": 900}), "background"),
    ],
)
@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_later_news_is_no_correction(settings, database, row, expected):
    payments = [payment(day, loan_id="L2") for day in ("2026-03-02", "2026-03-22")]
    send(database, instalment(due_date="2026-04-10"), *payments, inquiry("2026-02-01"), ("borrowers", {"income": 800}))
    score(database, [{"borrower_id": "B1", "as_of": "2026-03-20"}])
    send(database, row)
    assert [one["corrected"] for one in corrected(settings)] == [expected] * (expected is not None)
