import numpy as np
import polars as pl
import pytest

from app.errors import BadSettings, TooLittleData
from app.history.book import Book
from app.history.rows import pack_extras, unpack_extras
from training.checks import ProbableLeak, check_leaks
from training.pipeline import train
from training.samples import samples_for
from training.simulation import SECOND_PAPER, simulate

ROWS, POLICY = simulate(1_000, shape=SECOND_PAPER)
BAD = ROWS["outcomes"]["defaulted"].to_numpy()
NOISE = np.random.default_rng(0).random(len(BAD))


def with_column(values, named=True):
    columns = unpack_extras(ROWS["borrowers"]["extras"]).with_columns(added=pl.Series(list(values)).cast(pl.String))
    policy = POLICY.updated({"background": [*POLICY.background, "added"]}) if named else POLICY
    return Book.from_rows(ROWS | {"borrowers": ROWS["borrowers"].with_columns(pack_extras(columns))}, policy)


@pytest.mark.parametrize(
    "values",
    [
        np.where(BAD ^ (NOISE < 0.01), "Collections", "Active").tolist(),
        (BAD * (100 + 900 * NOISE)).tolist(),
        (NOISE - BAD).tolist(),
        np.where(BAD, 0.4 + 0.2 * NOISE, (0.6 + 0.8 * NOISE) % 1).tolist(),
        [f"case {number}" if bad else None for number, bad in enumerate(BAD)],
        [None if bad else noise for noise, bad in zip(NOISE.tolist(), BAD, strict=True)],
    ],
    ids=["a status", "an amount", "a falling score", "a middle band", "filled in when bad", "erased when bad"],
)
def test_a_column_that_gives_the_outcome_away_stops_training_by_name(values):
    with pytest.raises(ProbableLeak, match="'added' alone predicts the default outcome almost perfectly"):
        train(with_column(values))


@pytest.mark.parametrize(
    "values",
    [[f"person {number}" for number in range(len(BAD))], (NOISE + 0.5 * BAD).tolist(), ["same"] * len(BAD)],
    ids=["unique words", "a strong honest score", "a constant"],
)
def test_an_honest_column_is_no_leak(values):
    samples, _ = samples_for(with_column(values), "default", seed=0)
    assert check_leaks(samples, ["added"], "default") is None


def test_a_column_that_is_not_named_reaches_no_model():
    assert (
        train(with_column(BAD.tolist(), named=False)).bundle.files == train(Book.from_rows(ROWS, POLICY)).bundle.files
    )


def test_twelve_bad_outcomes_are_refused_with_the_number_needed():
    outcomes = ROWS["outcomes"].with_columns(defaulted=pl.int_range(pl.len()) < 12)
    with pytest.raises(TooLittleData, match=r"default model: It needs at least 50 bad outcomes.* has 12, among 1,000"):
        train(Book.from_rows(ROWS | {"outcomes": outcomes}, POLICY))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"background": ["incme"]}, "`background` names 'incme', but no borrowers row .* Did you mean 'income'?"),
        ({"audit": ["age"]}, "`audit` names 'age'"),
        ({"indicators": ["balance"]}, "`indicators` names 'balance', but no repayments row"),
    ],
)
def test_a_named_column_that_is_absent_is_an_error(settings, message):
    with pytest.raises(BadSettings, match=message):
        train(Book.from_rows(ROWS, POLICY.updated(settings)))
