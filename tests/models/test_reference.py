import numpy as np
import pytest

from app.models.reference import Reference, Shares


def test_a_spread_value_is_cut_into_deciles_with_missing_last():
    values = np.concatenate([np.arange(900.0), np.full(100, np.nan)])
    assert Shares.of(values).shares == pytest.approx([0.09] * 10 + [0.1])


def test_a_rare_flag_has_a_bin_of_its_own():
    shares = Shares.of(np.repeat([0.0, 1.0], [990, 10]))
    assert shares.shares == [0.99, 0.01, 0]
    assert shares.count(np.array([1, 1, 0, np.nan])).tolist() == [1, 2, 1]


@pytest.mark.parametrize(("value", "expected"), [(np.nan, [0, 1]), (7.0, [1, 0])])
def test_a_missing_or_constant_input_still_has_bins(value, expected):
    assert Shares.of(np.full(10, value)).shares == expected


def test_bins_survive_json_and_float32():
    values = np.random.default_rng(0).choice([0.0249, 0.025, np.nextafter(np.float32(0.025), 1), 2.0**100], 1_000)
    stored = Shares.model_validate_json(Shares.of(values).model_dump_json())
    assert len(stored.edges) == 3
    assert (stored.count(values.astype(np.float32)) / 1_000).tolist() == stored.shares


def test_a_percentile_counts_equal_risks_as_half():
    chances = np.concatenate([np.full(400, 0.05), np.linspace(0.1, 0.7, 601)])
    reference = Reference.of(np.empty((1_001, 0)), chances, bad_rate=0.2)
    found = [reference.percentile(chance) for chance in (0.01, 0.05, 0.4, 0.9)]
    assert found == pytest.approx([0, 20, 70, 100], abs=0.6)
