"""What training promises of the scores that are later served."""

import re
from datetime import date

import numpy as np
import orjson
import polars as pl
import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from app.history.book import Book
from app.history.calendar import calendar_of, day_number, iso_day
from app.history.questions import open_questions
from app.history.recall import recall
from app.history.rows import pack_extras
from app.models.default import BOOSTER_FILE
from app.models.default_trees import trees_of
from app.models.metrics import probability
from app.scoring.prediction import predict
from app.settings import Settings
from app.store import keys, registry
from app.store.database import Database, writing
from app.store.ledger import append, save_policy
from app.web.api import create_app
from latecast.cli import build
from tests.trained import trained
from training.default.fitting import MOST_TREES
from training.pipeline import train
from training.report import render
from training.simulation import SECOND_PAPER, simulate
from training.simulation.lives import DAY

MODELS = ("overdue", "default")
THEN = day_number(date(2024, 6, 1)) * DAY


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    settings = Settings(home=tmp_path_factory.mktemp("home"))
    database = Database.open(settings)
    with writing(database.ledger) as connection:
        save_policy(connection, trained().policy)
        append(connection, trained().rows)
    registry.publish(database, settings.home, trained().bundle.files)
    with writing(database.service) as connection:
        key = keys.create(connection, "test")
    database.close()
    with TestClient(create_app(settings), headers={"Authorization": f"Bearer {key}"}) as client:
        yield settings.home, client


def requests_of(model):
    evaluated = trained().evaluated(model)
    requests = evaluated.drop("probability").with_columns(
        as_of=pl.Series(map(calendar_of("UTC").iso, evaluated["as_of"])),
        due_date=pl.Series(map(iso_day, evaluated["due_date"])),
    )
    return requests, evaluated["probability"].to_numpy()


def scores_at(rows, policy, bundle, borrower_ids):
    book = Book.from_rows(rows, policy)
    borrowers = np.searchsorted(book.borrower_ids, borrower_ids)
    return predict(bundle, recall(book.histories, open_questions(borrowers, THEN), policy))


@pytest.mark.parametrize("model", MODELS)
def test_a_score_is_the_same_in_evaluation_on_the_command_line_and_over_http(deployment, tmp_path, model):
    home, client = deployment
    requests, evaluated = requests_of(model)
    requests.write_csv(tmp_path / "requests.csv")
    command = ["score", str(tmp_path / "requests.csv"), "--output", str(tmp_path / "scores.csv")]
    CliRunner().invoke(build(), command, env={"LATECAST_HOME": str(home)}, catch_exceptions=False)
    assert pl.read_csv(tmp_path / "scores.csv")[f"{model}_probability"].to_numpy() == pytest.approx(evaluated, abs=1e-6)
    served = [
        client.post("/score", json=request).json()[f"{model}_probability"] for request in requests[::30].to_dicts()
    ]
    assert served == pytest.approx(evaluated[::30], abs=1e-6)


def test_a_booster_that_stopped_early_has_the_same_trees_in_the_report_the_score_and_the_explanation(deployment):
    _, client = deployment
    reported = int(re.search(r"The model is (\d+) boosted trees", trained().report)[1])
    assert reported == len(trees_of(orjson.loads(trained().bundle.files[f"default/{BOOSTER_FILE}"]))) < MOST_TREES
    requests, evaluated = requests_of("default")
    riskiest = int(evaluated.argmax())
    score = client.post("/score", json=requests.row(riskiest, named=True)).json()
    explained = client.get(f"/explain/{score['borrower_id']}").json()["default"]
    total = explained["base"] + sum(part["log_odds"] for part in explained["contributions"])
    assert [score["default_probability"], probability(total)] == pytest.approx([evaluated[riskiest]] * 2, abs=1e-4)


def test_rows_dated_or_recorded_after_as_of_change_nothing():
    rows, policy, bundle = trained().rows, trained().policy, trained().bundle
    paid_by_then = pl.when(pl.col("paid_date") <= THEN).then(pl.col("paid_date", "paid_amount"))
    repayments = rows["repayments"].filter(pl.col("start_date") <= THEN).with_columns(paid_by_then)
    first_part = pl.struct("loan_id", "instalment").is_first_distinct()
    known = {
        "borrowers": rows["borrowers"],
        "repayments": repayments.filter(first_part | pl.col("paid_date").is_not_null()),
        "payments": rows["payments"].filter(pl.col("paid_date") <= THEN),
        "inquiries": rows["inquiries"].filter(pl.col("date") <= THEN),
    }
    later = pl.lit(THEN + 1, pl.Int64).alias("recorded_at")
    found_later = known["inquiries"].with_columns(later, inquiry_id="late " + pl.col("inquiry_id"))
    corrected_later = rows["borrowers"].with_columns(later, extras=pl.lit('{"income":"1"}'))
    whole = rows | {
        "inquiries": pl.concat([rows["inquiries"], found_later]),
        "borrowers": pl.concat([rows["borrowers"], corrected_later]),
    }
    borrower_ids = rows["borrowers"]["borrower_id"].to_list()
    before, after = (scores_at(tables, policy, bundle, borrower_ids) for tables in (known, whole))
    assert len(known["repayments"]) < 0.7 * len(rows["repayments"])
    for model in MODELS:
        np.testing.assert_array_equal(before.inputs[model], after.inputs[model])
        np.testing.assert_array_equal(before.log_odds[model], after.log_odds[model])


def test_an_instalments_own_indicator_never_reaches_its_own_prediction():
    rows, policy = simulate(400)
    policy = policy.updated({"indicators": ["days_late"]})
    # As in an export of invoices, each row carries its own final lateness, which is the label itself.
    repayments = rows["repayments"].drop_nulls("paid_date")
    paid_at = pl.col("paid_date").max().over("loan_id", "instalment")
    days_late = (paid_at // DAY - pl.col("due_date")).clip(0)

    def with_indicator(values):
        extras = pack_extras(repayments.select(days_late=values.cast(pl.String)))
        return {"borrowers": rows["borrowers"], "repayments": repayments.with_columns(extras)}

    run = train(Book.from_rows(with_indicator(days_late), policy))
    assert 0.55 < run.bundle.metrics["overdue"]["auc"] < 0.9
    assert list(run.bundle.training["skipped"]) == ["default"]

    borrower_ids = repayments["borrower_id"].unique().sort().to_list()
    true, open_ones_changed, all_changed = (
        scores_at(with_indicator(values), policy, run.bundle, borrower_ids).inputs["overdue"]
        for values in (days_late, days_late + 999 * (paid_at > THEN), days_late + 999)
    )
    np.testing.assert_array_equal(true, open_ones_changed)
    assert not np.array_equal(true, all_changed, equal_nan=True)


def test_with_shuffled_labels_the_report_says_no_better_than_chance():
    rows, policy = simulate(3_000, shape=SECOND_PAPER)
    rows["outcomes"] = rows["outcomes"].with_columns(pl.col("defaulted").shuffle(seed=0))
    run = train(Book.from_rows(rows, policy))
    assert run.bundle.metrics["default"]["auc"] == pytest.approx(0.5, abs=0.07)
    assert "no better than chance" in render(run)
    assert "no better than chance" not in trained().report
