import numpy as np
import pytest

from app.history.book import Book
from app.models.metrics import auc, auc_of_tally
from training.estimates import auc_gain, estimate, of_ranking
from training.evaluation import evaluate, last_days_late, step_counts
from training.samples import samples_for
from training.simulation import FIRST_PAPER, LENDER, simulate
from training.trial import plan_trial

RANDOM = np.random.default_rng(0)
LABELS = (RANDOM.random(2_000) < 0.2).astype(np.int8)
SCORES = RANDOM.normal(LABELS, 1)


@pytest.fixture(scope="module")
def samples():
    return samples_for(Book.from_rows(*simulate(200)), "overdue", seed=0)[0]


def width(found):
    return found.high - found.low


def test_an_interval_is_as_wide_as_hanley_and_mcneil_say():
    found = estimate(of_ranking(auc_of_tally, LABELS, SCORES), np.arange(2_000), seed=0)
    area, bad, good = auc(LABELS, SCORES), int(LABELS.sum()), int((1 - LABELS).sum())
    pairs = (bad - 1) * (area / (2 - area) - area**2) + (good - 1) * (2 * area**2 / (1 + area) - area**2)
    assert found.value == area
    assert width(found) == pytest.approx(2 * 1.96 * np.sqrt((area * (1 - area) + pairs) / (bad * good)), rel=0.15)


def test_repeating_each_borrowers_sample_narrows_nothing():
    once = estimate(of_ranking(auc_of_tally, LABELS, SCORES), np.arange(2_000), seed=0)
    repeated = of_ranking(auc_of_tally, np.repeat(LABELS, 9), np.repeat(SCORES, 9))
    assert estimate(repeated, np.repeat(np.arange(2_000), 9), seed=0) == pytest.approx(once)


def test_a_gain_is_paired():
    assert auc_gain(LABELS, SCORES, 2 * SCORES, np.arange(2_000), seed=0) == (0, 0, 0)


def test_the_last_repayment_rule_reads_each_samples_own_last_step(samples):
    steps = [rows[rows["step"]] for rows in map(samples.moments.instalments_of, range(len(samples)))]
    expected = [rows[-1]["days_overdue"] if len(rows) and rows[-1]["overdue"] == 1 else 0 for rows in steps]
    assert max(expected) > 0
    assert last_days_late(samples.moments).tolist() == expected
    assert step_counts(samples.moments).tolist() == list(map(len, steps))


def test_a_model_that_loses_to_a_baseline_is_told_so(samples):
    noise = np.random.default_rng(0).random(len(samples))
    found = evaluate(samples, 0.6 * noise + 0.4 * samples.labels, scorecard=samples.labels * 1.0, seed=0)
    rule, scorecard = found.verdicts
    assert rule.passed
    assert rule.text.startswith('It beats the rule "the last repayment was late"')
    assert scorecard == (False, "It does not beat the plain scorecard (AUC 1.000).")
    assert (found.accuracy.value, found.recall.value) == pytest.approx((5 / 6, 5 / 6), abs=0.04)
    by_standing, by_length = found.segments[:2], found.segments[2:]
    assert sum(part.samples for part in by_standing) == sum(part.samples for part in by_length) == len(samples)


@pytest.mark.parametrize("shape", [LENDER, FIRST_PAPER], ids=["ledger labels", "own labels"])
def test_a_trainer_sees_no_test_borrower_and_no_test_day(shape):
    trial = plan_trial(Book.from_rows(*simulate(3_000, shape=shape)), "overdue", "default", seed=0)
    assert trial.out_of_time
    assert (trial.derived is not None) == trial.from_outcomes == (shape is FIRST_PAPER)
    for seen in filter(None, (trial.train, trial.derived)):
        assert not np.isin(seen.borrowers, trial.test.borrowers).any()
        assert seen.moments.asked["as_of"].max() < trial.test.moments.asked["as_of"].min()
