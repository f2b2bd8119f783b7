import numpy as np
import pytest

from app.features.topics import Topic
from app.models.metrics import probability
from app.models.overdue import load
from benchmarks.overdue_probes import with_even_attention
from tests.lending import instalment
from tests.reference.overdue import asked
from tests.trained import trained
from training.overdue.later import paid_later
from training.samples import samples_for


@pytest.fixture(scope="module")
def model():
    return trained().bundle.models["overdue"]


@pytest.fixture(scope="module")
def samples():
    every = samples_for(trained().book, "overdue", 5)[0]
    return every.take(np.arange(0, len(every), 8))


@pytest.fixture(scope="module")
def rows(model, samples):
    return model.inputs(samples.moments)


@pytest.fixture(scope="module")
def attributions(model, rows):
    return model.attribute(rows)


def risk(model, moments):
    return probability(model.predict(model.inputs(moments)).log_odds)


def lateness(attribution):
    return sum(each.log_odds for each in attribution.contributions if each.topic is Topic.LATENESS)


def monthly(paid_days):
    """Instalments due on the 10th from January on, each paid on the given day of its month."""
    return [
        instalment(start_date="2025-12-10", due_date=f"2026-{month:02}-10", paid_date=f"2026-{month:02}-{day:02}")
        for month, day in enumerate(paid_days, 1)
    ]


def test_a_moment_alone_scores_as_it_does_in_a_batch(model, samples):
    together = risk(model, samples.moments)
    for at in range(0, len(samples), 37):
        assert risk(model, samples.moments.take(np.array([at])))[0] == pytest.approx(together[at], abs=1e-6)


def test_no_rows_give_no_scores(model, rows):
    assert model.predict(rows[:0]).log_odds.shape == (0,)
    assert model.attribute(rows[:0]) == []


def test_attention_covers_the_steps_and_nothing_else(model, samples, rows):
    attention = model.predict(rows).attention
    steps = np.minimum([samples.moments.instalments_of(at)["step"].sum() for at in range(len(samples))], 15)
    assert {0, 15} <= set(steps.tolist())
    assert attention.sum(axis=1) == pytest.approx(np.minimum(steps, 1), abs=1e-5)
    assert not attention[np.arange(15) >= steps[:, None]].any()


def test_attention_changes_the_score(model, rows):
    bundle = trained().bundle
    files = {name.removeprefix("overdue/"): content for name, content in bundle.files.items()}
    even = load(with_even_attention(files), bundle.policy).predict(rows)
    assert np.ptp(even.attention[even.attention[:, -1] > 0]) < 1e-6
    assert np.mean(np.abs(probability(even.log_odds) - probability(model.predict(rows).log_odds)) > 0.01) > 0.05


def test_a_later_payment_hardly_ever_lowers_the_risk(model, samples):
    later = paid_later(samples.moments, trained().policy, np.random.default_rng(9))
    rise = risk(model, later) - risk(model, samples.moments)
    assert np.mean(rise < -0.005) < 0.01
    assert rise.mean() > 0.005


def test_requests_without_terms_get_the_usual_risk(model, samples):
    blank = samples.moments.without_terms(np.ones(len(samples), np.bool_))
    assert risk(model, blank).mean() == pytest.approx(risk(model, samples.moments).mean(), abs=0.03)


def test_contributions_add_up_from_one_base(model, rows, attributions):
    totals = [each.base + sum(part.log_odds for part in each.contributions) for each in attributions]
    assert totals == pytest.approx(model.predict(rows).log_odds, abs=1e-4)
    names = [part.name for part in attributions[0].contributions]
    assert [each.base for each in attributions] == pytest.approx(model.at_reference(rows, names), abs=1e-5)
    assert np.ptp([each.base for each in attributions]) < 1e-5


def test_resetting_nothing_leaves_the_score(model, rows):
    assert model.at_reference(rows, []) == pytest.approx(model.predict(rows).log_odds, abs=1e-5)


def test_resetting_the_most_adverse_group_lowers_the_risk_of_the_riskiest(model, rows, attributions):
    log_odds = model.predict(rows).log_odds
    lowered = []
    for at in np.argsort(-log_odds)[: len(rows) // 5]:
        top = max(attributions[at].contributions, key=lambda part: part.log_odds)
        lowered.append(model.at_reference(rows[at : at + 1], [top.name])[0] < log_odds[at])
    assert np.mean(lowered) >= 0.95


def test_lateness_counts_for_nothing_in_anyone_never_overdue(samples, attributions):
    punctual = [at for at in range(len(samples)) if not (samples.moments.instalments_of(at)["overdue"] == 1).any()]
    assert len(punctual) > 100
    assert {lateness(attributions[at]) for at in punctual} == {0}


def test_late_repayments_raise_the_risk_and_are_blamed_for_it(model):
    punctual, late = (asked(monthly(days), "2026-06-01", trained().policy)[0] for days in ([9] * 5, [9, 9, 9, 25, 28]))
    assert risk(model, late)[0] > risk(model, punctual)[0] + 0.05
    assert lateness(model.attribute(model.inputs(late))[0]) > 0.3
