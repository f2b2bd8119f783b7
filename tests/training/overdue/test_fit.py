from dataclasses import replace

import numpy as np
import pytest

from app.errors import TooLittleData
from app.history.book import Book
from app.models.metrics import auc, probability
from app.models.overdue import SPEC_FILE, Spec, load
from app.models.overdue_inputs import Encoding
from app.tasks import Threads
from tests.lending import status
from tests.reference import overdue as reference
from training.fitting import Job, Samples
from training.overdue import learning, lessons
from training.overdue.fit import fit
from training.overdue.preparation import prepare
from training.samples import samples_for
from training.simulation import simulate


def job_of(samples, policy, words, preset="default", derived=None):
    return Job(samples, derived, policy, words, preset, 0, Threads(), lambda _: None, features=7)


@pytest.fixture(scope="module")
def job():
    book = Book.from_rows(*simulate(150, seed=1))
    return job_of(samples_for(book, "overdue", 0)[0], book.policy, book.histories.words())


@pytest.fixture(scope="module")
def others():
    return samples_for(Book.from_rows(*simulate(500, seed=2)), "overdue", 0)[0]


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(learning, "UPDATES", (150, 150))
    monkeypatch.setattr(learning, "EPOCHS", 3)
    monkeypatch.setattr(lessons, "PAIRS", (4000, 4000))


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_seed_gives_the_same_files_and_a_model_that_ranks_other_borrowers(job, others, preset, brief):
    job = replace(job, preset=preset, derived=job.samples.take(np.arange(0, len(job.samples), 2)))
    fitted = fit(job)
    assert fit(job).files == fitted.files
    assert len(fitted.findings.selection.chosen.features) == 7
    assert sum(share for _, share in fitted.findings.importances) == pytest.approx(1)

    model = load(fitted.files, job.policy)
    log_odds = model.predict(model.inputs(others.moments)).log_odds
    assert auc(others.labels, log_odds) > 0.6
    assert auc(others.labels, fitted.findings.scorecard_log_odds(others.moments)) > 0.6
    assert probability(log_odds).mean() == pytest.approx(others.labels.mean(), abs=0.04)
    channels = Spec.model_validate_json(fitted.files[SPEC_FILE]).scales.channels
    assert (len(channels) == 1) == (preset == "paper")


def test_the_encoding_equals_the_plain_one(job):
    _, inputs, scales, rows, _ = prepare(job, job.samples, np.random.default_rng(0))
    rows = rows[::40]
    steps, lengths, static = Encoding(inputs, scales)(rows)
    assert {0, 15} <= set(lengths.tolist())
    for at, length in enumerate(lengths):
        expected_steps, expected_static = reference.encoded(rows[at], inputs.steps(rows)[at, :length], scales)
        np.testing.assert_allclose(steps[:length, at], expected_steps, atol=1e-3)
        np.testing.assert_allclose(static[at, : len(expected_static)], expected_static, atol=1e-3)
        assert not steps[length:, at].any()


def test_a_newcomer_gets_about_the_usual_risk_where_every_sample_has_a_history(brief):
    random = np.random.default_rng(0)
    behind = random.random((1000, 3)) < 0.15
    rows = [
        status(f"2026-0{month + 1}-28", 30 * int(behind[at, month]), borrower_id=f"B{at:03}")
        for at in range(1000)
        for month in range(3)
    ]
    moments, words = reference.asked(rows, "2026-04-01")
    labels = (random.random(1000) < np.where(behind[:, 2], 0.7, 0.05)).astype(np.int8)
    model = load(fit(job_of(Samples(moments, labels), reference.USUAL, words)).files, reference.USUAL)
    newcomer, _ = reference.asked([("borrowers", {})], "2026-04-01", product="cash", due_amount=500)
    assert probability(model.predict(model.inputs(newcomer)).log_odds)[0] == pytest.approx(labels.mean(), abs=0.05)


def test_outcomes_without_any_repayment_are_refused():
    moments, words = reference.asked([("borrowers", {"borrower_id": f"B{at}"}) for at in range(200)], "2026-01-01")
    with pytest.raises(TooLittleData, match="No sample has an earlier repayment"):
        fit(job_of(Samples(moments, np.arange(200) % 2), reference.USUAL, words))
