import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.features.cube import NEVER, Axes, Direction, Feature, Plan, learn_axes
from app.features.cube.vocabulary import MAY_BE_NEVER
from app.features.topics import Topic
from app.history.book import Book
from app.history.moments import Moments
from app.history.policy import Policy
from app.history.questions import question
from app.history.recall import recall
from app.history.records import INQUIRY, INSTALMENT, MOMENT, NO_DAY, QUESTION
from app.history.words import word_code
from tests.lending import checked, instalment, instant, status
from tests.reference import cube as reference

WORDS = {word_code(word): word for word in ("card", "payday", "car", "bank", "shop", "revolving", "unused")}
POLICY = Policy(indicators=("usage", "balance"))


def random_moments(seed, lengths):
    """Histories with ties, gaps in what is known, and early payments that overtake each other."""
    draw, count = np.random.default_rng(seed), sum(lengths)
    asked, rows = np.zeros(len(lengths), MOMENT), np.zeros(count, INSTALMENT)
    asked["today"] = draw.integers(-400, 25_000, len(lengths))
    offsets = np.cumsum([0, *lengths])
    for today, first, last in zip(asked["today"], offsets, offsets[1:], strict=False):
        rows["due_day"][first:last] = np.sort(today - draw.integers(0, draw.choice([20, 100, 500]), last - first))
    late = draw.choice([-40, -3, 0, 0, 1, 7, 8, 30, 31], count)
    rows["days_overdue"], rows["days_early"], rows["overdue"] = np.maximum(late, 0), np.maximum(-late, 0), late > 0
    rows["event_day"] = rows["due_day"] - rows["days_early"]
    rows["start_day"] = np.where(draw.random(count) < 0.2, NO_DAY, rows["due_day"] - draw.integers(0, 90, count))
    for amount in ("principal", "due_amount", "paid_amount", "overdue_amount"):
        rows[amount] = draw.choice([np.nan, 0, 0.1, 25, 100, 1234.56], count)
    for flag, share in (("step", 0.85), ("starts_loan", 0.3), ("new_lender", 0.2)):
        rows[flag] = draw.random(count) < share
    codes = list(WORDS)
    rows["product"], rows["lender"] = draw.choice([0, *codes[:3]], count), draw.choice([0, *codes[3:5]], count)
    numbers, words = np.full((count, 2), np.nan, np.float32), np.zeros((count, 2), np.uint32)
    numbers[:, 1], words[:, 0] = draw.choice([np.nan, -5, 0, 5, 80.5], count), draw.choice([0, *codes[5:]], count)
    return Moments(asked, rows, offsets, numbers, words, np.zeros(0, INQUIRY), offsets * 0, [{}] * len(lengths))


AXES = learn_axes(random_moments(0, [200]), POLICY, WORDS, "default")
FEATURES = list(AXES.features())


def moment_of(rows, as_of, policy=None):
    book = Book.from_rows(checked(rows), policy or Policy())
    asked = np.array([question(book.histories, 0, instant(as_of))], QUESTION)
    return recall(book.histories, asked, book.policy), book


def derived(rows, as_of, *names, policy=None):
    moments, book = moment_of(rows, as_of, policy)
    axes = learn_axes(moments, book.policy, book.histories.words(), "default")
    return Plan(axes, [Feature(*name.split(".")) for name in names]).derive(moments)[0].tolist()


def assert_equals_reference(features, moments):
    expected = np.array(reference.derive(AXES, features, moments))
    np.testing.assert_allclose(Plan(AXES, features).derive(moments), expected, rtol=1e-6, atol=1e-9)


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.lists(st.integers(0, 45), min_size=1, max_size=4))
def test_features_equal_the_plain_reference(seed, lengths):
    assert_equals_reference(random.Random(seed).sample(FEATURES, 600), random_moments(seed, lengths))


def test_a_long_history_in_great_disorder_equals_the_plain_reference():
    features = [each for each in FEATURES if each[:2] == ("days_early", "all") and each.condition == "any_day"]
    assert_equals_reference(features, random_moments(1, [2_000]))


def test_a_value_is_the_same_alone_in_a_batch_and_among_other_features():
    moments, features = random_moments(2, [at % 23 for at in range(300)]), FEATURES[::7]
    together = Plan(AXES, features).derive(moments)
    few = Plan(AXES, features[::401])
    alone = np.vstack([few.derive(moments.take(np.array([at]))) for at in range(300)])
    np.testing.assert_array_equal(alone, together[:, ::401])
    never = {feature.statistic for feature, column in zip(features, together.T, strict=True) if NEVER in column}
    assert never == MAY_BE_NEVER


@pytest.mark.parametrize("lengths", [[60], [1], [0]])
def test_the_papers_cube_has_58800_features_on_any_portfolio(lengths):
    axes = learn_axes(random_moments(3, lengths), Policy(), WORDS, "paper")
    assert axes.size == len({feature.name for feature in axes.features()}) == 58_800


def test_the_papers_example_has_a_name_and_a_sentence():
    moments, book = moment_of([instalment(product="payday")], "2026-04-01")
    axes = learn_axes(moments, book.policy, book.histories.words(), "paper")
    described = axes.describe(Feature("days_overdue", "product!=payday", "max", "weekday", "last_7_days"))
    assert described.name == "days_overdue.product!=payday.max.weekday.last_7_days"
    assert described.text == (
        'Largest number of days overdue on loans other than those of product "payday" on weekdays in the last 7 days'
    )
    assert described.topic is Topic.LATENESS


def test_axes_survive_json():
    moments, features = random_moments(4, [30, 5]), FEATURES[::97]
    restored = Axes.model_validate_json(AXES.model_dump_json())
    np.testing.assert_array_equal(Plan(restored, features).derive(moments), Plan(AXES, features).derive(moments))


def test_a_history_worked_out_by_hand():
    rows = [
        instalment(due_date="2026-03-10", paid_date="2026-03-22"),
        instalment(due_date="2026-04-10", paid_date="2026-04-07"),
        instalment(due_date="2026-05-10"),
        instalment(due_date="2026-06-10"),
    ]
    expected = {
        "repayments.all.sum.any_day.all_history": 3,
        "days_overdue.all.max.any_day.last_3_months": 12,
        "days_overdue.all.max.any_day.last_month": 5,
        "days_overdue.all.trend.any_day.last_3_records": -3.5,
        "days_early.all.days_since_last.any_day.last_6_months": 38,
        "overdue.all.sum.weekend.last_12_months": 1,
        "overdue_amount.all.ratio_to_longer.any_day.last_month": 0.5,
    }
    assert derived(rows, "2026-05-15", *expected) == list(expected.values())


def test_no_records_and_never_late_are_different_values():
    name = "overdue.all.days_since_last.any_day.last_month"
    on_time = [instalment(paid_date="2026-03-10")]
    assert derived(on_time, "2026-03-20", name) == [NEVER]
    assert np.isnan(derived(on_time, "2026-08-20", name)[0])
    assert derived([status("2026-03-20", 30)], "2026-03-20", name) == [0]


def test_equal_large_amounts_have_no_spread():
    rows = [instalment(due_date=f"2026-03-{day}", due_amount="999999999999.99") for day in range(10, 17)]
    names = [f"due_amount.all.{statistic}.any_day.all_history" for statistic in ("std", "trend")]
    assert derived(rows, "2026-04-01", *names) == [0, 0]


def test_a_huge_number_is_not_taken_for_never():
    moments = random_moments(5, [20])
    moments = replace(moments, indicator_numbers=moments.indicator_numbers * 1e36)
    total = Plan(AXES, [Feature("column:balance", "all", "max", "any_day", "all_history")]).derive(moments)
    assert 0 < total[0, 0] < NEVER


def test_a_text_column_becomes_a_flag_for_each_word():
    rows = [status(f"2026-0{month}-28", usage=word) for month, word in enumerate(["Unused", "owing", "owing"], 1)]
    names = [f"column:usage={word}.all.sum.any_day.last_6_months" for word in ("owing", "unused")]
    assert derived(rows, "2026-04-01", *names, policy=Policy(indicators=("usage",))) == [2, 1]


def test_a_new_word_is_noticed_only_in_a_column_that_is_used():
    moments = random_moments(6, [3, 0, 3, 3])
    moments.indicator_words[3, 0] = word_code("frozen")
    uses, ignores = (Feature(name, "all", "sum", "any_day", "last_month") for name in ("column:usage=unused", "term"))
    assert Plan(AXES, [uses]).unseen(moments).tolist() == [False, False, True, False]
    assert not Plan(AXES, [ignores]).unseen(moments).any()


@settings(max_examples=10)
@given(st.lists(st.integers(0, 50), min_size=6, max_size=6), st.integers(0, 5), st.integers(1, 200))
def test_paying_later_moves_each_feature_in_its_direction(delays, changed, extra):
    def values(delays):
        dues = np.datetime64("2026-03-10") + 25 * np.arange(6)
        rows = [instalment(due_date=due, paid_date=due + delay) for due, delay in zip(dues, delays, strict=True)]
        return plan.derive(moment_of(rows, "2026-08-01")[0])[0]

    axes = AXES.model_copy(update={"columns": ()})
    features = [each for each in FEATURES if each.group == "all" and each.indicator in AXES.built_in]
    plan, directions = Plan(axes, features), np.array([axes.direction(each) for each in features])
    later = [delay + extra * (at == changed) for at, delay in enumerate(delays)]
    change = np.sign(np.nan_to_num(values(later) - values(delays)))
    assert change.any() or delays[changed] >= 144 - 25 * changed
    assert ((change == 0) | (change == directions) | (directions == Direction.UNCLEAR)).all()
