import json

import numpy as np
from hypothesis import given, settings

from app.features.sequence import STEPS, Window
from app.history.policy import Policy
from tests.lending import instalment, payment, status
from tests.reference import overdue as reference
from tests.reference.overdue import asked

CARDS = Policy(indicators=("usage",))


def values_of(window, moments):
    return dict(zip((column.name for column in window.columns), window.values(moments)[0], strict=True))


def statements(usages, borrower_id="B1"):
    return [
        status(f"{2020 + month // 12}-{month % 12 + 1:02}-28", usage=usage, borrower_id=borrower_id)
        for month, usage in enumerate(usages)
    ]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(reference.repayments())
def test_the_window_equals_the_plain_one(rows):
    moments, _ = asked(rows, "2025-11-15")
    for moment, row in enumerate(Window([]).values(moments)):
        expected = reference.window(moments.instalments_of(moment), moments.asked["today"][moment])
        steps = row[1:].reshape(STEPS, -1)
        assert row[0] == len(expected)
        np.testing.assert_allclose(steps[: len(expected)].ravel(), np.ravel(expected), rtol=1e-6)
        assert np.isnan(steps[len(expected) :]).all()


def test_an_instalment_paid_in_parts_is_one_step_and_one_still_to_come_is_none():
    rows = [instalment(), instalment(due_date="2026-04-10"), payment("2026-03-08", 40), payment("2026-03-15", 60)]
    values = values_of(Window([]), asked(rows, "2026-03-20")[0])
    assert (values["steps"], values["step_1.days_overdue"], values["step_1.days_ago"]) == (1, 5, 10)


def test_the_window_keeps_the_last_fifteen():
    rows = [status(f"2026-01-{day:02}", days_overdue=day) for day in range(1, 21)]
    values = values_of(Window([]), asked(rows, "2026-02-01")[0])
    assert (values["steps"], values["step_1.days_overdue"], values["step_15.days_overdue"]) == (15, 20, 6)


def test_a_rare_word_is_known_but_has_no_place_of_its_own_and_a_new_one_is_unseen():
    moments, words = asked(statements(["owing"] * 25 + ["frozen"]), "2026-01-01", CARDS)
    window = Window.from_dict(json.loads(json.dumps(Window.learn(moments, CARDS, words).to_dict())))
    values = values_of(window, moments)
    assert (values["step_1.indicator.usage.word"], values["step_2.indicator.usage.word"]) == (1, 0)

    later, _ = asked(statements(["Frozen", None]) + statements(["stolen", "owing"], "B2"), "2026-01-01", CARDS)
    assert window.unseen(later).tolist() == [False, True]
