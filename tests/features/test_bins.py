import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.features.bins import NEVER, Bins, Encoder, shortest
from tests.reference import bins as reference

VALUES = st.sampled_from([-99998.0, -1.5, 0.0, 0.5, 1.0, 2.0, 1e9, NEVER])
BINS = st.tuples(st.sets(VALUES, max_size=4).map(sorted), st.lists(VALUES, max_size=3, unique=True))


@given(st.lists(BINS, min_size=1, max_size=4), st.lists(VALUES | st.just(np.nan) | st.floats(width=32), min_size=1))
def test_each_value_gets_its_bin_and_weight(columns, values):
    bins = [
        Bins(
            edges=edges,
            specials=[(value, "special") for value in specials],
            woe=range(100 * column, 100 * column + len(edges) + len(specials) + 2),
        )
        for column, (edges, specials) in enumerate(columns)
    ]
    matrix = np.repeat(np.array(values)[:, None], len(bins), axis=1)
    expected = np.array([[reference.bin_of(value, *column) for column in columns] for value in values])
    assert Encoder(bins).index(matrix).tolist() == expected.tolist()
    assert Encoder(bins).woe(matrix).tolist() == (expected + 100 * np.arange(len(bins))).tolist()


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_value_on_a_cut_lies_in_the_interval_shown_on_every_path(kind):
    trained = Bins(edges=[shortest(np.float32(0.0249))], woe=[-1, 1, 0])
    values = np.array([0.0248, 0.0249, 0.025], kind)
    for bins in (trained, Bins.model_validate_json(trained.model_dump_json())):
        for path in (values, np.array(json.loads(json.dumps(values.tolist())))):
            assert [bins.labels()[at] for at in bins.index(path)] == ["under 0.0249", *["0.0249 or more"] * 2]


def test_never_stays_itself_through_json():
    bins = Bins(edges=[30], specials=[(shortest(NEVER), "never happened")], woe=[1, 0, -1, 0.5])
    restored = Bins.model_validate_json(bins.model_dump_json())
    found = [restored.labels()[at] for at in restored.index(np.array([NEVER, 0, 45, np.nan]))]
    assert found == ["never happened", "under 30", "30 or more", "no records"]


def test_a_matrix_of_another_width_is_refused():
    with pytest.raises(ValueError, match="2 columns"):
        Encoder([Bins(edges=[], woe=[0, 0])]).woe(np.zeros((1, 2)))
