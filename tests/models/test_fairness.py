import math

import numpy as np
import pytest

from app.history.records import UNKNOWN
from app.models.fairness import groups_of, treatments


def named(values):
    groups = groups_of(values)
    return [groups.names[member] for member in groups.members]


def test_words_are_grouped_without_case_and_gaps_apart():
    assert named(["F", "f ", "M", None] * 10)[:4] == ["f", "f", "m", "(not given)"]


def test_ages_are_cut_into_quarters():
    bands = named([*map(str, range(20, 60)), None])
    assert bands[9:11] == ["up to 29", "over 29, up to 39"]
    assert bands[-2:] == ["over 49", "(not given)"]


def test_a_few_number_codes_stay_as_they_are():
    assert named(["1", "2", "2"] * 10)[:3] == ["1", "2", "2"]


def test_a_column_of_unique_words_gives_few_groups():
    assert set(named(["north"] * 40 + [f"street {number}" for number in range(40)])) == {"north", "(any other)"}


def test_a_column_without_values_is_one_group():
    assert named([None, None]) == ["(not given)"] * 2


def test_approval_is_compared_with_the_most_approved_group_that_is_large_enough():
    groups = groups_of(["a"] * 100 + ["b"] * 100 + ["c"] * 10)
    chances = np.repeat([0.1, 0.5, 0.1, 0.5, 0.1], [80, 20, 60, 40, 10])
    labels = np.repeat([0, 1, 0, UNKNOWN, 0], [80, 20, 60, 40, 10])
    a, b, c = treatments(groups, chances, labels, cut_off=0.1)
    assert (a.approval_rate, a.approval_ratio, a.auc, a.disadvantaged) == (0.8, 1, 1, False)
    assert a.calibration_error == pytest.approx(0.8 * 0.1 + 0.2 * 0.5)
    assert (b.approval_ratio, b.known, b.bad, b.disadvantaged) == (pytest.approx(0.75), 60, 0, True)
    assert math.isnan(b.auc)
    assert c.approval_rate == 1
    assert math.isnan(c.approval_ratio)
