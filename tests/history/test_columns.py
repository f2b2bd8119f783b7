import numpy as np
import polars as pl
import pytest

from app.history.columns import coded, ends, filled, integers, starts


@pytest.mark.parametrize("copies", [1, 1000], ids=["few", "many"])
def test_texts_are_coded_in_the_order_of_their_bytes_with_null_as_empty(copies):
    first, second = ["é", None, "Z", "\U0001f600"], ["\uffe5", "", "a", "Z"]
    texts, places = coded(pl.Series(first * copies), pl.Series(second * copies))
    assert texts == ["", "Z", "a", "é", "\uffe5", "\U0001f600"]
    assert [column.tolist() for column in places] == [[3, 0, 1, 5] * copies, [4, 0, 2, 1] * copies]


def test_the_largest_amount_stays_exact_beside_a_null():
    assert integers(pl.Series([10**17 - 1, None]), -(2**62)).tolist() == [10**17 - 1, -(2**62)]


@pytest.mark.parametrize(("values", "absent"), [([None, False], True), (["a", None], ""), ([None, 0], 7)])
def test_only_nulls_are_filled(values, absent):
    for column in (whole := pl.Series("cell", values), whole[:1], whole[1:], whole[:0]):
        assert filled(column, absent).equals(column.fill_null(absent), check_names=True, check_dtypes=True)


def test_runs_start_where_any_column_changes():
    assert starts(pl.Series(["a", "a", "a", "b"]), np.array([1, 1, 2, 2])).tolist() == [True, False, True, True]
    assert ends(np.array([1, 1, 2])).tolist() == [False, True, True]
    assert starts(np.zeros(0)).tolist() == ends(np.zeros(0)).tolist() == []
