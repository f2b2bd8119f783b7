import numpy as np
import pytest

from app.errors import BadSettings
from app.features.cube import NEVER
from app.features.topics import Input, Topic
from app.history.book import Book
from app.history.policy import Policy
from app.history.questions import open_questions
from app.history.recall import recall
from app.models.predictor import Contribution
from app.models.reasons import Reason, groups_of, key_factors, reasons_of, together
from app.models.reasons_facts import Record
from app.models.reasons_phrases import figure, money, span
from app.models.reasons_readings import Readings
from app.models.reasons_wording import check_wordings
from tests.lending import checked, inquiry, instalment, instant

POLICY = Policy(background=["income", "bank"])
COLUMNS = [
    Input("worst", "Largest number of days overdue", Topic.LATENESS),
    Input("count", "Number of repayments", Topic.ACTIVITY),
    Input("late", "Number of overdue repayments", Topic.LATENESS),
    Input("background.income", "The borrower's income", Topic.BACKGROUND, "income"),
    Input("background.bank=gt", "The borrower's bank is gt", Topic.BACKGROUND, "bank"),
    Input("inquiries:any.days", "Days since the last application", Topic.INQUIRIES),
    Input("pattern:p2p", "applied to a p2p lender", Topic.INQUIRIES),
    Input("pattern:bank", "applied to a bank", Topic.INQUIRIES),
]
READINGS = Readings(COLUMNS, np.array([12, 5, 2, np.nan, 1, 20, 1, 0], np.float32))


def record_of(days_late):
    rows = [
        instalment(start_date="2026-01-01", due_date=f"2026-0{month}-10", paid_date=f"2026-0{month}-{10 + days:02}")
        for month, days in enumerate(days_late, 1)
    ]
    book = Book.from_rows(checked([*rows, inquiry("2026-05-12", "p2p"), ("borrowers", {"bank": "GT"})]), POLICY)
    moments = recall(book.histories, open_questions(np.zeros(1, np.int32), instant("2026-06-01")), POLICY)
    return Record(moments, 0, book.histories.words(), POLICY)


@pytest.fixture(scope="module")
def late():
    return record_of([0, 3, 0, 12, 0])


@pytest.fixture(scope="module")
def punctual():
    return record_of([0, 0])


def reasons(record, log_odds, wordings=None):
    texts = {"pattern:bank": 'Nothing in the last 12 months fits "applied to a bank"'}
    contributions = [
        Contribution(name, texts.get(name, text), topic, log_odds.get(name, 0.0), column)
        for name, text, topic, column in COLUMNS
    ]
    return reasons_of(groups_of(contributions, record), record, READINGS, wordings or {})


def test_inputs_on_one_topic_are_one_reason(late):
    assert reasons(late, {"worst": 0.5, "late": 0.25, "count": -0.5}) == [
        Reason(
            "late_repayments",
            "Late repayments",
            "2 of the last 5 repayments were late, the latest by 12 days (due 10 Apr 2026).",
            "Largest number of days overdue: 12",
            0.75,
        )
    ]


def test_lateness_inputs_against_a_punctual_borrower_count_as_a_short_history(punctual):
    (reason,) = reasons(punctual, {"worst": 0.5, "count": 0.25})
    assert (reason.code, reason.driver, reason.log_odds) == ("credit_history", None, 0.75)
    assert reason.text == "The record holds 2 repayments, going back 4 months, the most recent 3 months ago."


def test_timing_is_part_of_lateness_only_for_one_who_on_balance_pays_late(late):
    timing = [Contribution("early", "", Topic.TIMING, 0.5)]
    assert [group.code for group in groups_of(timing, late)] == ["late_repayments"]
    assert [group.code for group in groups_of(timing, record_of([-5, 1, -3]))] == ["repayment_timing"]


def test_a_clean_record_does_not_hide_a_short_history(punctual):
    assert [(one.code, one.log_odds) for one in reasons(punctual, {"worst": -1, "count": 0.25})] == [
        ("credit_history", 0.25)
    ]


def test_each_background_column_is_its_own_reason(late):
    assert [(one.code, one.text) for one in reasons(late, {"background.income": 0.1, "background.bank=gt": 0.2})] == [
        ("background_bank", "Bank is recorded as “GT”."),
        ("background_income", "Income is not recorded."),
    ]


@pytest.mark.parametrize(
    ("log_odds", "text"),
    [
        ({"pattern:p2p": 0.3}, "Applied to a p2p lender; {}."),
        ({"pattern:p2p": 0.1, "inquiries:any.days": 0.3}, "{}; applied to a p2p lender."),
        ({"pattern:p2p": -0.1, "pattern:bank": 0.1, "inquiries:any.days": 0.3}, "{}."),
        ({"pattern:p2p": 0.0001, "inquiries:any.days": 0.3}, "{}."),
        ({"pattern:bank": 0.3}, 'Nothing in the last 12 months fits "applied to a bank"; {}.'),
    ],
)
def test_an_inquiry_reason_leads_with_what_counted_most(late, log_odds, text):
    assert reasons(late, log_odds)[0].text == text.format("1 application for credit in the past year, 20 days ago")


@pytest.mark.parametrize(
    ("ranked", "factors"),
    [("a b c d e inquiries", "a b c d inquiries"), ("a inquiries c d e", "a inquiries c d"), ("a b c d e", "a b c d")],
)
def test_inquiries_are_a_fifth_key_factor_only_from_outside_the_four(ranked, factors):
    found = key_factors([Reason(code, "", "", None, 1.0) for code in ranked.split()])
    assert [reason.code for reason in found] == factors.split()


def test_two_models_give_one_ranking_without_repeats():
    both = [Reason(code, "", "", None, size) for code, size in [("a", 0.3), ("b", 0.1), ("b", 0.5), ("c", 0.2)]]
    assert [(reason.code, reason.log_odds) for reason in together(both)] == [("b", 0.5), ("a", 0.3), ("c", 0.2)]


def test_a_lender_rewords_a_topic_or_one_column(late):
    wordings = {
        "late_repayments": "{late} de {count} cuotas {{tarde}}, $5",
        "background": "Profile: {facts}",
        "background_bank": "Banks with {value}",
        "credit_history": "",
    }
    check_wordings(POLICY.updated({"reasons": wordings}))
    found = reasons(late, {"worst": 4, "background.bank=gt": 3, "background.income": 2, "count": 1}, wordings)
    assert [reason.text[:31] for reason in found] == [
        "2 de 5 cuotas {tarde}, $5",
        "Banks with GT",
        "Profile: income is not recorded",
        "The record holds 5 repayments, ",
    ]


@pytest.mark.parametrize(
    ("code", "wording", "message"),
    [
        ("lateness", "Late", "no such reason. The codes are late_repayments, "),
        ("background_age", "Young", "background_income, background_bank"),
        ("inquiries", "{days}", "{days} is not a placeholder. This reason has {facts}, {count}, {total}."),
        ("inquiries", "{count.__class__}", "{count.__class__} is not a placeholder"),
        ("inquiries", "{facts[0]}", "{facts[0]} is not a placeholder"),
        ("inquiries", "{count:>999999999}", "{count:>999999999} is not a placeholder"),
        ("inquiries", "{facts!r}", "{facts!r} is not a placeholder"),
        ("inquiries", "{}", "{} is not a placeholder"),
        ("inquiries", "{count", "a brace is not paired"),
        ("inquiries", " ", "the wording is blank"),
    ],
)
def test_a_wording_that_cannot_be_filled_in_is_refused(code, wording, message):
    with pytest.raises(BadSettings) as refusal:
        check_wordings(POLICY.updated({"reasons": {code: wording}}))
    assert str(refusal.value).startswith(f"latecast.toml: reasons.{code}: ")
    assert message in str(refusal.value)


def test_no_record_and_never_are_different_readings():
    columns = [Input(name, "Days since", Topic.LATENESS) for name in "abcd"]
    readings = Readings(columns, np.array([np.nan, NEVER, 0, 0.1], np.float32))
    assert [(one.value, one.shown) for one in readings] == [
        (None, "no record"),
        (None, "never"),
        (0, "0"),
        (0.1, "0.1"),
    ]


def test_numbers_are_written_as_people_write_them():
    assert [money(amount) for amount in (0, 1000, 1234.5, 0.1 + 0.2, 0.0025)] == [
        "0",
        "1,000",
        "1,234.50",
        "0.30",
        "0.0025",
    ]
    assert [figure(value) for value in (-0.0, 2 / 3, 999.99, 184_568.85)] == ["0", "0.6667", "1,000", "184,569"]
    assert [span(days) for days in (1, 91, 92, 365, 366, 1096)] == [
        "1 day", "91 days", "3 months", "11 months", "12 months", "3 years"
    ]  # fmt: skip
