"""Every sentence is true of its borrower, on seeded random histories of every shape."""

import random
import re
from datetime import date, timedelta

import numpy as np
import pytest

from app.features.topics import Topic
from app.history.calendar import day_number, iso_day, now
from app.history.merge import merge
from app.history.packed import Histories, Packed
from app.history.packing import pack
from app.history.policy import Policy
from app.history.questions import question
from app.history.recall import recall
from app.history.records import NO_DAY, QUESTION
from app.history.view import history_view
from app.models.predictor import Contribution
from app.models.reasons import groups_of, reasons_of
from app.models.reasons_facts import Record
from app.models.reasons_readings import Readings
from app.models.reasons_wording import HEADINGS
from app.scoring.explanation import with_terms
from tests.lending import checked, inquiry, instalment, instant, payment, status
from tests.reference.reasons import CLAIMS, Truth, check, exact

TODAY = date(2026, 6, 15)
COLUMNS = {Topic.BACKGROUND: ["home_town"], Topic.INDICATORS: ["usage", "balance"]}
EVERY_TOPIC = [
    Contribution(f"{topic}.{column}", "", topic, 0.5, column)
    for topic in HEADINGS
    for column in COLUMNS.get(topic, [None])
]
NO_READINGS = Readings([], np.zeros(0, np.float32))


def day(offset):
    return str(TODAY + timedelta(days=offset))


def loan_rows(draw, loan, punctual):
    count, last = draw.choice([1, 1, 2, 3, 20]), draw.choice([40, 0, -1, -30, -95, -400, -1200])
    amount, principal = draw.choice([100, 1234.5, 0.1234]), draw.choice([None, 5000, 1_250_000])
    dues, terms = [last - 30 * back for back in range(count)], {"loan_id": loan, "principal": principal}
    if draw.random() < 0.4:
        for due in dues:
            yield status(
                day(due),
                0 if punctual else draw.choice([0, 0, 0, 1, 30, 90]),
                due_amount=draw.choice([None, amount, amount, amount, 0]) if count < 20 else amount,
                paid_amount=draw.choice([None, 0.0, 50.0, 50.0]) if count < 20 else 50.0,
                usage=draw.choice([None, "revolving", "unused"]),
                balance=draw.choice([None, 0, 75, 12_345]),
                **terms,
            )
        return
    for due in dues:
        paid = due + draw.choice([-9, -1, 0] if punctual else [-9, -1, 0, 0, 1, 2, 12, 5000])
        start = day(dues[-1] - 30)
        yield instalment(start_date=start, due_date=day(due), due_amount=amount, instalment=str(due), **terms)
        kind = draw.choice(["payment"] * 8 + ["waiver", "payment" if punctual else "write_off"])
        short = not punctual and kind == "payment" and draw.random() < 0.1
        yield payment(day(paid), 0.05 if short else amount, payment_id=f"{loan}{due}", loan_id=loan, kind=kind,
                      instalment=str(due))  # fmt: skip


def borrower_rows(draw):
    punctual = draw.random() < 0.4
    rows = [("borrowers", {"home_town": draw.choice([None, "Lagos", "0.5"])})]
    for loan in range(draw.choice([0, 1, 1, 1, 2, 3])):
        rows += loan_rows(draw, f"L{loan}", punctual)
    for _ in range(draw.choice([0, 1, 1, 4])):
        rows.append(inquiry(day(-draw.choice([0, 1, 91, 364, 365, 1096, -3])), count=draw.choice([1, 1, 3, 0])))
    return rows


def terms_asked(draw):
    if draw.random() < 0.5:
        return {}
    return {
        "due_day": draw.choice([None, *(day_number(TODAY) + offset for offset in (-5, -1, 0, 1, 30))]),
        "due_amount": draw.choice([None, 50.0, 19_500.25]),
        "principal": draw.choice([None, 30_000.0]),
        "product": draw.choice([None, "60-day"]),
    }


def truth_of(rows, history, asked, words):
    repayments = {(row["loan_id"], row["due_date"]): row for table, row in rows if table == "repayments"}
    known = [repayments[one["loan_id"], one["due_date"]] for one in history["instalments"]]
    write_offs = [row["paid_date"] for _, row in rows if row.get("kind") == "write_off" and row["paid_date"] <= day(0)]
    terms = {name: None if np.isnan(asked[name]) else exact(asked[name]) for name in ("due_amount", "principal")} | {
        "due_date": None if asked["due_day"] == NO_DAY else iso_day(asked["due_day"]),
        "product": words.get(asked["product"]),
        "principals": {row["loan_id"]: row["principal"] for row in known},
    }
    indicators = {name: [row[name] for row in known if row.get(name) is not None] for name in ("usage", "balance")}
    return Truth(history, terms, rows[0][1]["home_town"], indicators, min(write_offs, default=None))


@pytest.fixture(scope="module", params=[0, 3], ids=["no grace", "grace days"])
def borrowers(request):
    return list(random_borrowers(grace_days=request.param))


def random_borrowers(grace_days):
    policy = Policy(grace_days=grace_days, background=["home_town"], indicators=["usage", "balance"])
    draw = random.Random(grace_days)
    drawn = {f"B{number}": borrower_rows(draw) for number in range(400)}
    amounts = ("due_amount", "paid_amount", "amount", "principal")
    sent = [
        (
            table,
            row | {"borrower_id": borrower} | {name: str(row[name]) for name in amounts if row.get(name) is not None},
        )
        for borrower, rows in drawn.items()
        for table, row in rows
    ]
    sections = pack(merge({}, checked(sent), policy, now()).live)
    for borrower, rows in drawn.items():
        packed = Packed(**sections.get(borrower, {}))
        histories, as_of = Histories.of([packed]), instant(TODAY)
        moments = recall(histories, np.array([question(histories, 0, as_of, **terms_asked(draw))], QUESTION), policy)
        words = with_terms(histories.words(), ["60-day"])
        truth = truth_of(rows, history_view(packed, as_of, policy), moments.asked[0], words)
        yield Record(moments, 0, words, policy), truth


def reasons(record, wordings=None):
    return reasons_of(groups_of(EVERY_TOPIC, record), record, NO_READINGS, wordings or {})


def test_every_sentence_is_true_of_its_borrower(borrowers):
    made = set()
    for record, truth in borrowers:
        for reason in reasons(record):
            made |= check(reason.text, truth)
    assert made == {holds.__name__ for _, holds in CLAIMS}


def test_nothing_adverse_is_left_without_a_reason(borrowers):
    for record, _ in borrowers:
        assert sum(reason.log_odds for reason in reasons(record)) == 0.5 * len(EVERY_TOPIC)


def test_lateness_is_a_reason_only_for_those_who_were_late(borrowers):
    punctual = 0
    for record, truth in borrowers:
        said = " ".join(f"{reason.code} {reason.title} {reason.text}" for reason in reasons(record))
        if any(one["overdue"] for one in truth.instalments):
            assert "late_repayments" in said
        else:
            punctual += bool(truth.steps)
            assert not re.search("late|overdue|behind|on time", said)
    assert punctual > 50


def test_every_placeholder_has_a_value_for_every_borrower(borrowers):
    wordings = {topic: "|".join(f"{{{name}}}" for name in heading.placeholders) for topic, heading in HEADINGS.items()}
    for record, _ in borrowers:
        for reason in reasons(record, wordings):
            assert not {"", "nan", "None"} & set(reason.text.split("|"))
