import dataclasses

import numpy as np
import polars as pl
import pytest

from app.errors import LatecastError
from app.models.metrics import auc
from app.monitoring.comparison import compare
from app.monitoring.outcomes import look_back
from app.monitoring.stored import read_scores
from app.store import registry, scores
from app.store.database import writing
from tests.monitoring.portfolios import command, due_soon, score, stocked
from tests.serving import challenger
from tests.trained import trained
from training.simulation import simulate


class Muddled:
    """The overdue model, thrown off by the amount due."""

    def __init__(self, model):
        self.model, self.inputs, self.unseen = model, model.inputs, model.unseen

    def predict(self, inputs):
        log_odds, attention = self.model.predict(inputs)
        return log_odds + 3 * np.sin(np.nan_to_num(inputs[:, 1])), attention


def trained_to(bundle, last_day):
    metrics = {name: figures | {"train": {"last_day": last_day}} for name, figures in bundle.metrics.items()}
    return dataclasses.replace(bundle, metrics=metrics)


@pytest.fixture
def scored(settings):
    rows = simulate(1200, 12)[0]
    with stocked(settings, rows) as database:
        yield database, score(database, due_soon(rows, "2025-11-05"))


def test_a_worse_challenger_loses_and_its_swaps_are_counted(scored):
    database, made = scored
    champion = trained_to(trained().bundle, "2025-08-01")
    worse = dataclasses.replace(champion, version="worse", models={"overdue": Muddled(champion.models["overdue"])})
    (found,) = compare(database, champion, worse, cut_off=0.15)

    stored = list(read_scores(database, [row.score_id for row in made]).values())
    labels = look_back(database, champion, stored).outcomes["overdue"].labels
    ours = np.array([one.answer["overdue_probability"] for one in stored])
    log_odds, _ = worse.models["overdue"].predict(np.concatenate([one.inputs["overdue"] for one in stored]))
    theirs, known = 1 / (1 + np.exp(-log_odds)), labels >= 0
    assert found.every.champion.auc == pytest.approx(auc(labels[known], ours[known]))
    assert found.every.challenger.auc == pytest.approx(auc(labels[known], theirs[known]), abs=1e-3)
    learnt = compare(database, trained_to(champion, "2025-10-20"), worse, None)[0]  # its labels reach into November
    assert (found.since_training.known, learnt.since_training.known) == (known.sum(), 0)
    gain, low, high = found.every.auc_gain
    assert low < gain < high < 0

    only_ours = (ours <= 0.15) & (theirs > 0.15)
    assert found.sides[1] == (
        "approved by the champion only",
        sum(only_ours),
        sum(only_ours & known),
        sum(labels[only_ours] == 1),
    )
    swapped = {one.borrower_id for one, flag in zip(stored, only_ours, strict=True) if flag}
    assert swapped and set(found.swaps.filter(approved_by="champion")["borrower_id"]) == swapped


def test_the_command_takes_shadow_scores_where_there_are_any(settings, scored, tmp_path):
    database, made = scored
    assert isinstance(command(settings, "models", "compare").exception, LatecastError)
    registry.publish(database, settings.home, challenger().files)
    safest = min(made, key=lambda row: row.overdue_probability)
    with writing(database.service) as connection:
        shadow = {"score_id": safest.score_id, "model_version": challenger().version, "overdue_probability": 0.9}
        scores.add_shadows(connection, [shadow])

    found = command(settings, "models", "compare", "--cut-off", 0.15, "--output", tmp_path / "swaps.csv")
    assert found.exit_code == 0 and "That could be chance." in found.stdout
    swaps = pl.read_csv(tmp_path / "swaps.csv").select("borrower_id", "challenger_probability", "approved_by")
    assert swaps.rows() == [(safest.borrower_id, 0.9, "champion")]
    assert command(settings, "models", "compare", "--cut-off", 15).exit_code == 2
