from functools import cache

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from app.errors import TooLittleData
from app.features.bins import NEVER, Bins, Direction, Encoder
from app.features.cube import Plan, learn_axes
from app.features.topics import Input, Topic
from app.history.book import Book
from app.history.policy import PointsScale
from app.models.metrics import auc
from app.tasks import Threads
from training.overdue.preparation import at_most
from training.samples import samples_for
from training.selection import PAPER, Binning, Column, Recipe, chain, select, select_columns
from training.selection.regression import fit_logistic
from training.simulation import simulate
from training.splits import hold_out

QUICK = Recipe(size=20, shortlist=60, monotone=True, unclear=False)


def column(name="x", **details):
    return Column(Input(name, name, Topic.BACKGROUND), **details)


def outcomes(*groups):
    """A column and its labels, from (value, bad, good) counts."""
    values = np.concatenate([np.full(bad + good, value) for value, bad, good in groups])
    return values[:, None], np.concatenate([np.repeat([1, 0], [bad, good]) for _, bad, good in groups])


@cache
def portfolio():
    book = Book.from_rows(*simulate(700, seed=3))
    samples = at_most(samples_for(book, "overdue", 0)[0], 3_000, np.random.default_rng(0))
    train, test = map(samples.take, hold_out(samples.borrowers, samples.labels, 0.3, 0))
    return train, test, learn_axes(train.moments, book.policy, book.histories.words(), "default")


@cache
def selection():
    train, _, axes = portfolio()
    return select(train.moments, train.labels, axes, recipe=QUICK, tasks=Threads(1))


def log_odds(found, axes, moments):
    return found.scorecard.log_odds(Encoder(found.chosen.bins).woe(Plan(axes, found.chosen.features).derive(moments)))


def test_missing_values_have_their_own_weight_in_the_table_in_training_and_in_serving():
    values, labels = outcomes((np.nan, 40, 60), (7, 60, 840))
    chosen = select_columns(values, labels, [column()], recipe=PAPER).chosen
    expected = pytest.approx([-0.4418, 1.7918], abs=5e-5)
    assert [(row.label, row.rows, row.bad) for row in chosen.tables[0].rows] == [
        ("any value", 900, 60),
        ("no records", 100, 40),
    ]
    assert [row.woe for row in chosen.tables[0].rows] == expected
    assert chosen.woe[[-1, 0], 0] == expected
    assert Encoder([Bins.model_validate_json(chosen.bins[0].model_dump_json())]).woe(values)[[-1, 0], 0] == expected

    shrunk = select_columns(values, labels, [column()]).chosen.tables[0].rows
    assert [row.unsmoothed_woe for row in shrunk] == expected
    assert all(0 < row.woe / row.unsmoothed_woe < 1 for row in shrunk)


@pytest.mark.parametrize("recipe", [PAPER, QUICK])
def test_never_late_late_today_and_no_history_have_three_bins(recipe):
    values, labels = outcomes((NEVER, 20, 380), (0, 90, 60), (40, 40, 110), (np.nan, 30, 120))
    bins = select_columns(values, labels, [column(direction=Direction.DOWN)], recipe=recipe).chosen.bins[0]
    found = [bins.labels()[at] for at in bins.index(np.array([NEVER, 0, np.nan]))]
    assert found == ["never happened", "under 40", "no records"]


@pytest.mark.parametrize("recipe", [PAPER, Recipe()])
def test_an_empty_or_constant_feature_is_dropped(recipe):
    useful, labels = outcomes((0, 10, 290), (1, 90, 110))
    values = np.hstack([np.full_like(useful, np.nan, float), np.full_like(useful, 3), useful])
    found = select_columns(values, labels, [column()] * 3, recipe=recipe)
    assert found.chosen.extras == found.shortlist.extras == [2]
    assert [count for _, count in found.funnel] == [3, 1, 1, 1, 1]

    nothing = select_columns(values[:, :2], labels, [column()] * 2, recipe=recipe)
    assert nothing.chosen.woe.shape == (500, 0)
    assert nothing.scorecard.log_odds(nothing.chosen.woe) == pytest.approx(np.log(100 / 400))


def test_both_the_number_and_the_size_of_bins_are_limited():
    values, labels = outcomes(*((value, 5, 45) if value % 2 else (value, 25, 25) for value in range(1, 21)))
    recipe = PAPER._replace(binning=Binning(5, 0.05, 0.0, cross_fit=False))
    *intervals, _ = select_columns(values, labels, [column()], recipe=recipe).chosen.tables[0].rows
    assert 2 <= len(intervals) <= 5
    assert min(row.rows for row in intervals) >= 50


def test_a_cut_is_shown_as_the_value_was_written():
    values, labels = outcomes((0.0248, 20, 280), (0.0249, 80, 70), (0.025, 80, 70))
    chosen = select_columns(values, labels, [column()]).chosen
    assert [(row.label, row.rows) for row in chosen.tables[0].rows[:2]] == [
        ("under 0.0249", 300),
        ("0.0249 or more", 300),
    ]
    assert np.bincount(chosen.bins[0].index(values)).tolist() == [300, 300]


@pytest.mark.parametrize(
    ("below", "above", "edge"),
    [
        (0, 1, 1),
        (30, 31, 31),
        (1 / 31, 1 / 30, 0.033),
        (50_212.4, 51_781.95, 51_000),
        (-3, 8, 0),
        (-9, -7.5, -8),
        (0.6, 0.7, 0.7),
        (-np.inf, 5, 0),
    ],
)
def test_an_edge_is_the_roundest_number_that_parts_its_bins(below, above, edge):
    values, labels = outcomes((below, 20, 280), (above, 160, 140), (np.inf, 90, 10))
    assert select_columns(values, labels, [column()]).chosen.bins[0].edges == (edge,)


def test_special_values_stay_out_of_the_intervals():
    values, labels = outcomes((-99998, 100, 100), (-5, 10, 190), (5, 10, 190))
    specials = {-99998: "not reported", -1: "refused"}
    rows = select_columns(values, labels, [column(specials=specials)]).chosen.tables[0].rows
    assert [(row.label, row.rows) for row in rows] == [
        ("any other value", 400),
        ("not reported", 200),
        ("refused", 0),
        ("no records", 0),
    ]


def test_one_outcome_alone_is_refused():
    with pytest.raises(TooLittleData, match="both good and bad"):
        select_columns(*outcomes((1, 0, 50), (2, 0, 50)), [column()])


def test_the_regression_equals_scikit_learns_and_has_no_negative_weight():
    draw = np.random.default_rng(0)
    woe = draw.normal(size=(4, 9_000)).astype(np.float32)
    labels = (draw.logistic(size=9_000) < np.array([1, 0.5, 0.2, -0.7]) @ woe - 1).astype(np.int64)
    intercept, weights = fit_logistic(woe, labels, 30.0, np.zeros(4))
    theirs = LogisticRegression(C=1 / 30, tol=1e-8).fit(woe[:3].T.astype(float), labels)
    assert [intercept, *weights] == pytest.approx([*theirs.intercept_, *theirs.coef_[0], 0], abs=1e-4)


def test_real_signals_are_found_among_copies_and_noise():
    draw = np.random.default_rng(1)
    signals = draw.normal(size=(4_000, 3))
    labels = (draw.logistic(size=4_000) < signals @ [1.2, -0.8, 0.5] - 1.5).astype(np.int64)
    values = np.hstack([draw.normal(size=(4_000, 300)), signals, signals[:, :1] * 2])
    found = select_columns(values, labels, [column()] * 304, recipe=Recipe(size=3))
    assert found.chosen.extras in ([300, 301, 302], [303, 301, 302])
    assert not {300, 303} <= set(found.shortlist.extras)


def test_cross_fitting_does_not_flatter_a_column_that_only_names_the_borrower():
    borrowers = np.repeat(np.arange(200), 10)
    labels = np.random.default_rng(2).integers(0, 2, 200)[borrowers]
    names = [column(specials=dict.fromkeys(range(200), "one borrower"))]
    assert select_columns(borrowers[:, None], labels, names, borrowers=borrowers, recipe=PAPER).chosen.extras == [0]
    assert select_columns(borrowers[:, None], labels, names, borrowers=borrowers).chosen.extras == []


def test_the_cube_gives_a_scorecard_that_ranks_other_borrowers():
    _, test, axes = portfolio()
    counts = [count for _, count in selection().funnel]
    assert counts == sorted(counts, reverse=True)
    assert (counts[0], counts[-1], len(selection().shortlist.features)) == (axes.size, 20, 60)
    assert set(selection().chosen.features) < set(selection().shortlist.features)
    assert auc(test.labels, log_odds(selection(), axes, test.moments)) > 0.65


def test_tables_count_the_training_rows_as_serving_bins_them():
    train, _, axes = portfolio()
    picks = selection().shortlist
    values = Plan(axes, picks.features).derive(train.moments)
    np.testing.assert_array_equal(picks.values, values)
    for bins, table, column_values in zip(picks.bins, picks.tables, values.T, strict=True):
        places = bins.index(column_values)
        assert np.bincount(places, minlength=len(table.rows)).tolist() == [row.rows for row in table.rows]
        assert np.bincount(places, train.labels, len(table.rows)).tolist() == [row.bad for row in table.rows]


def test_monotone_bins_follow_each_features_direction():
    picks = selection().shortlist
    assert {Direction.UP, Direction.DOWN} <= {each.direction for each in picks.columns} <= {1, 0, -1}
    for bins, each in zip(picks.bins, picks.columns, strict=True):
        assert (each.direction * np.diff(bins.woe[:-1]) >= 0).all()


def test_points_add_up_to_the_scorecards_odds():
    card, chosen = selection().scorecard, selection().chosen
    base, points = card.points(PointsScale(points=500, odds=20, to_double=40))
    total = base + sum(its[at] for its, at in zip(points, Encoder(chosen.bins).index(chosen.values)[0], strict=True))
    good_odds = np.exp(-card.log_odds(Encoder(chosen.bins).woe(chosen.values))[0])
    assert total == pytest.approx(500 + 40 * np.log2(good_odds / 20), abs=1e-3)


def test_the_number_of_threads_changes_nothing():
    train, _, axes = portfolio()
    threaded = select(train.moments, train.labels, axes, recipe=QUICK, tasks=Threads(5))
    assert threaded.shortlist.tables == selection().shortlist.tables
    assert threaded.scorecard.weights.tolist() == selection().scorecard.weights.tolist()


def test_extra_columns_compete_and_rows_beyond_the_screening_sample_are_encoded(monkeypatch):
    monkeypatch.setattr(chain, "SCREENING_ROWS", 800)
    train, _, axes = portfolio()
    noise = np.random.default_rng(3).normal(size=len(train))
    extra = np.column_stack([np.zeros(len(train)), train.labels + noise]).astype(np.float32)
    chosen = select(train.moments, train.labels, axes, extra=extra, columns=[column()] * 2, recipe=QUICK).chosen
    assert chosen.extras == [1]
    assert chosen.values[:, -1].tolist() == extra[:, 1].tolist()
    assert sum(row.rows for row in chosen.tables[0].rows) == len(train) > 800


def test_shuffled_labels_give_a_scorecard_that_claims_little():
    train, test, axes = portfolio()
    found = select(train.moments, np.random.default_rng(4).permutation(train.labels), axes, recipe=QUICK)
    assert np.std(log_odds(found, axes, test.moments)) < np.std(log_odds(selection(), axes, test.moments)) / 2


def test_borrowers_without_repayments_leave_only_the_extra_columns():
    book = Book.from_rows(*simulate(20, seed=0))
    moments = samples_for(book, "overdue", 0)[0].moments
    moments.instalments["step"] = False
    labels = np.arange(len(moments)) % 2
    axes = learn_axes(moments, book.policy, book.histories.words(), "paper")
    found = select(moments, labels, axes, extra=labels[:, None].astype(np.float32), columns=[column()])
    assert (found.chosen.features, found.chosen.extras) == ([], [0])
