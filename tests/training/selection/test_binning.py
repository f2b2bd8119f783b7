import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.features.bins import NEVER
from tests.reference import bins as reference
from training.selection import Binning
from training.selection.binning import PRE_BINS, bin_features
from training.selection.chimerge import chimerge
from training.selection.folds import FOLDS, Folds
from training.selection.pearson import profiles, unlike

DIRECTIONS = st.sampled_from([0, 1, -1])


@given(
    st.lists(st.tuples(st.integers(0, 60), st.integers(0, 30)), min_size=1, max_size=20),
    st.integers(1, 8),
    st.integers(0, 90),
    st.sampled_from([0.0, 2.71, 6.63]),
    DIRECTIONS,
)
def test_chimerge_equals_the_plain_reference(counts, max_bins, min_rows, threshold, direction):
    good, bad = map(list, zip(*counts, strict=True))
    starts = chimerge(np.array(good, float), np.array(bad, float), max_bins, float(min_rows), threshold, direction)
    assert starts.tolist() == reference.chimerge(good, bad, max_bins, min_rows, threshold, direction)


def random_column(seed, rows, distinct):
    draw = np.random.default_rng(seed)
    values = draw.integers(0, distinct, rows).astype(np.float32)
    labels = (draw.random(rows) < 0.15 + 0.5 * np.sin(3 * values / distinct) ** 2).astype(np.int64)
    for special in (np.nan, NEVER, -99998, 2):
        values[draw.random(rows) < draw.choice([0, 0.02, 0.3])] = special
    folds = Folds.deal(labels, np.arange(rows), seed)
    return values[folds.rows], folds


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.sampled_from([60, 400]), st.sampled_from([1, 4, 25, 1000]), st.sampled_from([0, 40]))
def test_each_folds_weights_equal_the_plain_reference_on_the_other_folds(seed, rows, distinct, shrinkage):
    values, folds = random_column(seed, rows, distinct)
    specials, labels = [NEVER, -99998, 2], folds.labels
    binned = bin_features(values[None], folds, Binning(5, 0.05, 1.0, shrinkage), np.zeros(1), [specials[1:]])
    cuts = [edge for edge in binned.edges[0, 1:].tolist() if edge == edge]
    cells = np.array([reference.bin_of(value, cuts, specials) for value in values.tolist()])
    fold = np.repeat(np.arange(FOLDS), np.diff(folds.bounds[::2]))
    for held in range(FOLDS + 1):
        fitted, judged = fold != held, (fold == held) | (held == FOLDS)
        counts = [[int(sum(fitted & (cells == at) & (labels == y))) for at in range(len(cuts) + 1)] for y in (0, 1)]
        edges = [cuts[start - 1] for start in reference.chimerge(*counts, 5, 0.05 * fitted.sum(), 1.0, 0)[1:]]
        bins = np.array([reference.bin_of(value, edges, specials) for value in values.tolist()])
        weights = {at: reference.woe(labels[fitted & (bins == at)], labels[fitted], shrinkage) for at in set(bins)}
        expected = np.array([weights[at] for at in bins[judged]])
        encoded = binned.encoded(values[None]) if held == FOLDS else binned.cross_fitted(values[None], folds)
        np.testing.assert_allclose(encoded[0, judged], expected, atol=1e-6)
        if held < FOLDS:
            prior = np.log(labels[fitted].mean() / (1 - labels[fitted].mean()))
            gain = labels[judged] * expected - np.logaddexp(0, prior + expected) + np.logaddexp(0, prior)
            assert binned.gains[0, held] == pytest.approx(gain.sum(), abs=1e-4)


def test_counts_are_exact_beyond_the_rows_that_give_the_quantiles():
    values, folds = random_column(1, 60_000, 5_000)
    binned = bin_features(values[None], folds, Binning(), np.zeros(1))
    plain = values < NEVER
    edges = [*binned.edges[0][~np.isnan(binned.edges[0])], np.inf]
    for label in (0, 1):
        expected = np.histogram(values[plain & (folds.labels == label)], edges)[0]
        assert binned.counts[0, label, : len(expected)].tolist() == expected.tolist()
    assert binned.counts.sum() == 60_000


@given(st.integers(0, 2**32), st.sampled_from([3, 25, 1000]), st.sampled_from([1, -1]))
def test_forced_weights_follow_their_direction_up_to_never(seed, distinct, direction):
    values, folds = random_column(seed, 300, distinct)
    binned = bin_features(values[None], folds, Binning(chi_square=0.0), np.array([direction]))
    cells = [*np.flatnonzero(~np.isnan(binned.edges[0])), PRE_BINS]
    assert (direction * np.diff(binned.woe[0][:, cells]) >= 0).all()


@pytest.mark.parametrize("most", [5, 200])
def test_the_pearson_filter_equals_the_plain_reference(most):
    draw = np.random.default_rng(0)
    sources = draw.normal(size=(30, 400))[draw.integers(0, 30, 150)] * draw.choice([-3, 1], (150, 1))
    rows = sources + draw.normal(5, 0.2, (150, 400))
    assert unlike(profiles(rows), 0.7, most).tolist() == reference.unlike(rows, 0.7, most)
