from dataclasses import replace
from functools import cache

import numpy as np
import orjson
import pytest
import xgboost

from app.errors import TooLittleData
from app.features.topics import Topic
from app.history.book import Book
from app.history.words import word_code
from app.models.default import BOOSTER_FILE, SPEC_FILE, load
from app.models.default_trees import trees_of
from app.models.metrics import auc, probability
from app.tasks import Threads
from training.calibration import calibrate
from training.default import fitting
from training.default.fitting import fit
from training.fitting import Job, Samples
from training.samples import samples_for
from training.simulation import LENDER, SECOND_PAPER, simulate
from training.splits import hold_out

THIN = replace(SECOND_PAPER, inquiries=0.3)


@cache
def portfolio(borrowers, shape):
    """A job, and the samples of borrowers that it does not hold."""
    book = Book.from_rows(*simulate(borrowers, 1, shape=shape))
    samples = samples_for(book, "default", 0)[0]
    train, test = hold_out(samples.borrowers, samples.labels, 0.3, 0)
    job = Job(samples.take(train), None, book.policy, book.histories.words(), "default", 0, Threads(), lambda _: None)
    return job, samples.take(test)


@cache
def trained(borrowers, shape):
    job, test = portfolio(borrowers, shape)
    fitted = fit(job)
    model = load(fitted.files, job.policy)
    return fitted, model, test, model.inputs(test.moments)


def lender():
    return trained(900, LENDER)


def bureau():
    """Inquiries and outcomes, but no repayments."""
    return trained(4000, THIN)


def with_settings(job, **settings):
    return replace(job, policy=job.policy.updated({"inquiries": settings}))


def test_the_order_that_the_simulator_plants_is_found_and_beats_the_plain_scorecard():
    fitted, model, test, inputs = bureau()
    name = fitted.findings.patterns[0].name
    assert 0 < name.find("microloan") < name.rfind(" > ") < name.find("p2p")
    ours = auc(test.labels, model.predict(inputs).log_odds)
    assert ours > auc(test.labels, fitted.findings.scorecard.log_odds(test.moments)) + 0.01


def test_the_reported_supports_are_those_of_the_served_matcher():
    fitted, model, _, _ = bureau()
    samples = portfolio(4000, THIN)[0].samples
    columns = dict(zip([column.name for column in model.columns], model.inputs(samples.moments).T, strict=True))
    assert len(columns) == len(model.columns)
    for found in fitted.findings.patterns:
        matched = columns[found.name] == 1
        assert found.support == pytest.approx(matched.mean())
        assert found.default_support == pytest.approx(matched[samples.labels == 1].mean())
        assert found.default_rate == pytest.approx(samples.labels[matched].mean())
        assert found.support >= fitted.findings.support or found.default_support >= fitted.findings.default_support


def test_the_same_seed_gives_the_same_bytes():
    assert fit(portfolio(4000, THIN)[0]).files == bureau()[0].files


def test_every_path_uses_the_same_trees_after_early_stopping():
    fitted, model, _, inputs = lender()
    assert len(trees_of(orjson.loads(fitted.files[BOOSTER_FILE]))) == fitted.findings.trees < fitting.MOST_TREES
    rows = np.where(np.random.default_rng(0).random(inputs[:200].shape) < 0.2, np.float32("nan"), inputs[:200])
    booster = xgboost.Booster(model_file=bytearray(fitted.files[BOOSTER_FILE]))
    theirs = booster.predict(xgboost.DMatrix(rows), pred_contribs=True)[:, :-1]
    attributions = model.attribute(rows)
    ours = np.array([[part.log_odds for part in each.contributions] for each in attributions])
    np.testing.assert_allclose(ours, orjson.loads(fitted.files[SPEC_FILE])["slope"] * theirs, atol=1e-5)
    np.testing.assert_allclose(attributions[0].base + ours.sum(axis=1), model.predict(rows).log_odds, atol=1e-4)


def test_a_borrower_alone_gets_the_score_that_they_get_in_a_batch():
    _, model, test, inputs = lender()
    alone = [model.predict(model.inputs(test.moments.take(np.array([row])))).log_odds[0] for row in range(100)]
    np.testing.assert_allclose(
        probability(np.array(alone)), probability(model.predict(inputs).log_odds[:100]), atol=1e-6
    )


@pytest.mark.parametrize("grace_days", [0, 5])
def test_lateness_never_counts_against_a_borrower_who_always_paid_on_time(grace_days):
    rows, policy = simulate(500, 2)
    book = Book.from_rows(rows, policy.updated({"grace_days": grace_days}))
    samples = samples_for(book, "default", 0)[0]
    job = Job(samples, None, book.policy, book.histories.words(), "default", 0, Threads(), lambda _: None)
    model = load(fit(job).files, book.policy)
    picks = np.arange(0, len(samples), 4)
    late = np.array([(samples.moments.instalments_of(pick)["overdue"] == 1).any() for pick in picks])
    parts = np.array(
        [
            [part.log_odds for part in each.contributions if part.topic is Topic.LATENESS]
            for each in model.attribute(model.inputs(samples.moments.take(picks)))
        ]
    )
    assert parts[~late].max() < 1e-9
    assert parts[late].sum(axis=1).max() > 0.05


def test_resetting_the_most_adverse_topic_lowers_the_risk_of_the_riskiest_fifth():
    _, model, _, inputs = lender()
    log_odds = model.predict(inputs).log_odds
    lowered = []
    for row in np.argsort(-log_odds)[: len(log_odds) // 5]:
        parts = model.attribute(inputs[[row]])[0].contributions
        worst = max(Topic, key=lambda topic: sum(part.log_odds for part in parts if part.topic is topic))
        lowered.append(
            model.at_reference(inputs[[row]], {p.name for p in parts if p.topic is worst})[0] < log_odds[row]
        )
    assert np.mean(lowered) >= 0.95


def test_the_grid_marks_the_applications_behind_each_matched_pattern():
    _, model, test, inputs = bureau()
    marked = 0
    for row in range(60):
        grid, inquiries = model.inquiry_grid(test.moments, row), test.moments.inquiries_of(row)
        assert grid.months[-1][1] == test.moments.asked["today"][row]
        for code, counts in grid.applications.items():
            days = inquiries["day"][inquiries["institution_type"] == code]
            assert counts == [((first <= days) & (days <= last)).sum() for first, last in grid.months]
        assert [match.name for match in grid.matches] == [column.name for column in model.matched(inputs[row])]
        for match in grid.matches:
            assert len({month for month, _ in match.cells}) == match.name.count(" > ") + 1
            assert all(grid.applications[code][month] for month, code in match.cells)
            marked += 1
        said = {
            part.text for part in model.attribute(inputs[[row]])[0].contributions if part.text.startswith("applied")
        }
        assert said == {match.text for match in grid.matches}
    assert marked > 10


def test_a_type_that_training_never_met_is_noticed():
    _, model, test, _ = bureau()
    moments = test.moments.take(np.flatnonzero(np.diff(test.moments.inquiry_offsets))[:2])
    moments.inquiries["institution_type"][-1] = word_code("pawnshop")
    assert model.unseen(moments).tolist() == [False, True]


def test_the_paper_preset_gives_the_top_tenth_of_the_frequent_patterns_and_nothing_else():
    job = replace(portfolio(4000, THIN)[0], preset="paper")
    fitted = fit(job)
    findings, columns = fitted.findings, load(fitted.files, job.policy).columns
    assert (findings.months, findings.support, findings.default_support) == (12, 0.1, 0.4)
    assert len(columns) == len(findings.patterns) == -(-findings.mined // 10)
    assert any("institutions" in column.name for column in columns)
    assert any("group=non-bank" in column.name for column in columns)


def test_the_lenders_settings_are_obeyed():
    job = with_settings(portfolio(600, THIN)[0], months=5, support=0.2, default_support=1, top_share=1)
    findings = fit(job).findings
    assert (findings.months, len(findings.patterns)) == (5, findings.mined)
    assert round(min(found.support for found in findings.patterns), 9) >= 0.2


def test_dense_inquiries_end_in_a_length_cap():
    findings = fit(portfolio(400, replace(SECOND_PAPER, inquiries=12.0))[0]).findings
    assert 1 < findings.length_cap < 5
    assert findings.patterns


def test_thinning_a_large_portfolio_keeps_probabilities_true(monkeypatch):
    job, test = portfolio(4000, THIN)
    few_bad = np.flatnonzero((job.samples.labels == 0) | (np.arange(len(job.samples)) % 12 == 0))
    job = replace(job, samples=job.samples.take(few_bad))
    monkeypatch.setattr(fitting, "MOST_SAMPLES", 700)
    model = load(fit(job).files, job.policy)
    risk = probability(model.predict(model.inputs(test.moments)).log_odds)
    assert risk.mean() == pytest.approx(job.samples.labels.mean(), rel=0.3)


def test_a_booster_of_few_trees_is_not_too_sure(monkeypatch):
    """Its log-odds still grow with every tree, so a calibration made at another size would be far out."""
    monkeypatch.setattr(fitting, "STEP", 8)
    monkeypatch.setattr(fitting, "MOST_TREES", 8)
    job, test = portfolio(4000, THIN)
    model = load(fit(job).files, job.policy)
    assert calibrate(model.predict(model.inputs(test.moments)).log_odds, test.labels).slope == pytest.approx(1, abs=0.2)


def test_shuffled_labels_give_a_model_that_claims_nothing():
    job, test = portfolio(4000, THIN)
    shuffled = Samples(job.samples.moments, np.random.default_rng(0).permutation(job.samples.labels))
    model = load(fit(replace(job, samples=shuffled)).files, job.policy)
    assert probability(model.predict(model.inputs(test.moments)).log_odds).std() < 0.02


def test_without_inquiries_the_refusal_says_why():
    with pytest.raises(TooLittleData, match="credit inquiries"):
        fit(portfolio(300, replace(LENDER, inquiries=0.0))[0])


def test_inquiries_too_old_for_any_pattern_stop_only_the_paper_preset():
    job = portfolio(600, THIN)[0]
    inquiries = job.samples.moments.inquiries.copy()
    inquiries["day"] -= 3000
    job = replace(job, samples=Samples(replace(job.samples.moments, inquiries=inquiries), job.samples.labels))
    assert fit(job).findings.patterns == []
    with pytest.raises(TooLittleData, match="raise months or lower support"):
        fit(replace(job, preset="paper"))


def test_a_misspelt_type_in_a_group_is_pointed_out():
    said = []
    fit(replace(with_settings(portfolio(600, THIN)[0], groups={"dear": ["P2P", "mircoloan"]}), progress=said.append))
    assert "no inquiry has the type 'mircoloan', which the group 'dear' names" in said
