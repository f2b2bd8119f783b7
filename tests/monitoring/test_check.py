import json
from datetime import date

import polars as pl
import pytest
import sqlalchemy as sa

from app.history.rows import BORROWERS, pack_extras, unpack_extras
from app.monitoring import board, cohorts
from app.monitoring.check import check
from app.store import ledger, registry
from app.store.database import reading, writing
from app.store.erasure import erase
from tests.lending import instalment, payment
from tests.monitoring.portfolios import YEAR, command, due_soon, joined_between, score, send, stocked
from tests.serving import challenger
from training.simulation import simulate


def a_year_of(settings, rows):
    with stocked(settings, rows) as database:
        for day in YEAR:
            score(database, due_soon(rows, day))
        return check(database)


def raised(report):
    return [alarm for month in report.months for model in month.models.values() for alarm in model.alarms]


def with_background(rows, **changes):
    extras = pack_extras(unpack_extras(rows["borrowers"]["extras"]).with_columns(**changes))
    return rows | {"borrowers": BORROWERS.complete(rows["borrowers"].with_columns(extras))}


@pytest.mark.parametrize(("borrowers", "seed"), [(150, 1), (400, 2), (2000, 3)])
def test_twelve_steady_months_raise_no_alarm(sqlite_settings, borrowers, seed):
    report = a_year_of(sqlite_settings, simulate(borrowers, seed)[0])
    assert [month.month for month in report.months] == [day[:7] for day in YEAR]
    assert not report.alarms and not raised(report)


def test_histories_that_lengthen_together_raise_no_alarm(sqlite_settings):
    report = a_year_of(sqlite_settings, joined_between(simulate(8000, 4)[0], "2024-10-01", "2025-01-04"))
    assert max(feature.psi for feature in report.months[-1].models["overdue"].drift.features) > 1
    assert not report.alarms and not raised(report)


@pytest.mark.parametrize("seed", [5, 6])
def test_a_shift_in_behaviour_alarms_once_it_has_begun(sqlite_settings, seed):
    report = a_year_of(sqlite_settings, simulate(2000, seed, shift_from=date(2025, 9, 1))[0])
    assert {alarm.model for alarm in report.alarms} == {"overdue", "default"}
    assert min(alarm.month for alarm in raised(report)) >= "2025-09"


def test_a_bin_that_empties_alarms_until_another_version_is_live(settings):
    rows = with_background(simulate(600, 7)[0], housing=pl.col("housing").replace("owner", "tenant"))
    with stocked(settings, rows) as database:
        score(database, due_soon(rows, "2025-06-05"))
        found = command(settings, "monitor", "--json")
        overdue = json.loads(found.stdout)["months"][0]["models"]["overdue"]
        owner = next(one for one in overdue["drift"]["features"] if one["name"] == "background.housing=owner")
        assert found.exit_code == 3 and owner["alarm"] and 0.25 < owner["psi"] < 10
        assert 'latecast_alarm{kind="feature_drift",model="overdue"} 1.0' in board.exposition(database).decode()

        registry.publish(database, settings.home, challenger().files)
        registry.promote(database, settings.home, challenger().version)
        with writing(database.service) as connection:
            connection.execute(sa.text("DELETE FROM bundle_files WHERE name LIKE 'default/%'"))  # the retired one's
        assert command(settings, "monitor").exit_code == 0
        assert 'latecast_alarm{kind="feature_drift",model="overdue"} 0.0' in board.exposition(database).decode()


def test_a_feature_that_was_never_missing_and_becomes_mostly_missing_alarms(settings):
    rows = simulate(300, 8)[0]
    with stocked(settings, rows) as database:
        score(database, due_soon(rows, "2025-06-05"))
        assert not check(database).alarms
        broken = with_background(rows, employment=pl.when(pl.int_range(pl.len()) % 10 == 0).then("employment"))
        with writing(database.ledger) as connection:
            ledger.append(connection, {"borrowers": broken["borrowers"]})
        score(database, [asked | {"as_of": "2025-06-06"} for asked in due_soon(rows, "2025-06-05")])
        alarm = next(alarm for alarm in check(database).alarms if alarm.kind == "missing_values")
    assert "employment" in alarm.text and "against 0% in training" in alarm.text


def test_thirty_good_outcomes_and_seventy_pending_are_shown_as_such(settings, database):
    ids = [f"B{number}" for number in range(100)]
    due = ["2026-03-10"] * 30 + ["2026-03-28"] * 70
    send(database, *(instalment(borrower_id=one, due_date=day) for one, day in zip(ids, due, strict=True)))
    score(database, [{"borrower_id": one, "as_of": "2026-03-01"} for one in ids * 2])
    send(database, *(payment("2026-03-10", borrower_id=one) for one in ids[:50]))  # twenty pay early

    (month,) = check(database).months
    results = month.models["overdue"].results
    assert (month.scores, results.known, results.bad, results.pending, results.auc) == (200, 30, 0, 70, None)
    line = next(line for line in command(settings, "monitor").stdout.splitlines() if "70 pending" in line)
    assert "0 of 30" in line and "not available" in line


def test_a_month_of_one_borrower_has_no_psi(sqlite_settings):
    with stocked(sqlite_settings) as database:
        send(database, instalment(paid_date="2026-03-09"))
        score(database, [{"borrower_id": "B1", "as_of": "2026-03-10"}])
        drift = check(database).months[0].models["overdue"].drift
        assert (drift.borrowers, drift.psi, drift.features) == (1, None, [])
        assert "Too few borrowers were scored in 2026-03" in command(sqlite_settings, "monitor").stdout
        assert "latecast_monitor_score_psi{" not in board.exposition(database).decode()


def test_outcomes_that_are_stated_early_raise_no_alarm_while_others_are_pending(sqlite_settings):
    ids, today = [f"B{number}" for number in range(100)], str(date.today())  # noqa: DTZ011
    with stocked(sqlite_settings) as database:
        send(database, *(instalment(borrower_id=one, due_date="2190-01-01") for one in ids))
        score(database, [{"borrower_id": one, "as_of": today} for one in ids])
        send(database, *(("outcomes", {"borrower_id": one, "as_of": today, "defaulted": True}) for one in ids[:40]))
        default = check(database).months[0].models["default"]
    assert (default.results.bad, default.results.pending, default.results.provisional) == (40, 60, True)
    assert "calibration" not in [alarm.kind for alarm in default.alarms]


def test_a_model_that_no_longer_ranks_alarms(sqlite_settings):
    rows = simulate(2000, 9)[0]
    with stocked(sqlite_settings, rows) as database:
        made = sorted(score(database, due_soon(rows, "2025-06-05")), key=lambda row: row.overdue_probability)
        stated = ({"borrower_id": row.borrower_id, "overdue": n % 8 == 0} for n, row in enumerate(made))
        send(database, *(("outcomes", row | {"as_of": "2025-06-05"}) for row in stated))
        assert [(alarm.kind, alarm.model) for alarm in check(database).alarms] == [("ranking", "overdue")]


def test_scoring_past_the_end_of_the_feed_alarms_until_it_runs_again(database):
    send(database, instalment(paid_date="2026-03-09"))
    score(database, [{"borrower_id": "B1", "as_of": "2026-03-29"}])
    report = check(database)
    assert [alarm.kind for alarm in report.alarms] == ["stale_feed"]
    assert (report.months[0].feed_lag_days, report.months[0].notices["stale_feed"]) == (20, 1)
    send(database, payment("2026-03-28", borrower_id="B2"))
    assert not check(database).alarms


def test_groups_are_compared_at_the_cut_off(sqlite_settings):
    rows = simulate(600, 10)[0]
    sexes = dict(zip(rows["borrowers"]["borrower_id"], unpack_extras(rows["borrowers"]["extras"])["sex"], strict=True))
    with stocked(sqlite_settings, rows) as database:
        made = score(database, due_soon(rows, "2025-06-05"))
        groups = check(database, cut_off=0.1).months[0].models["overdue"].fairness["sex"]
    assert [group.group for group in groups] == ["female", "male"]
    for group in groups:
        approved = [row.overdue_probability <= 0.1 for row in made if sexes[row.borrower_id] == group.group]
        assert (group.samples, group.approval_rate) == (len(approved), round(sum(approved) / len(approved), 6))


def test_counts_are_carried_forward_and_the_sample_stays_bounded(settings, monkeypatch):
    monkeypatch.setattr(cohorts, "SAMPLED_BORROWERS", 20)
    monkeypatch.setattr(cohorts, "SETTLING_MICROSECONDS", 0)
    monkeypatch.setattr(cohorts, "_PAGE", 7)
    rows = simulate(200, 11)[0]
    asked = due_soon(rows, "2025-06-05")
    with stocked(settings, rows) as database:
        with reading(database.ledger) as connection:
            state = ledger.read_state(connection)
        made = []
        for part in (asked[::2], asked[1::2], [one | {"as_of": "2025-06-02"} for one in asked]):
            made += score(database, part)
            (stepwise,) = cohorts.recent_cohorts(database, state)
        assert stepwise.tally.scores == len(made) and len(stepwise.tally.first) == len(stepwise.tally.last) == 20
        assert set(stepwise.tally.first) <= {row.score_id for row in made[len(asked) :]}

        with writing(database.service) as connection:
            connection.execute(sa.text("DELETE FROM cohorts"))
            connection.execute(sa.text("UPDATE monitoring SET counted_until = ''"))
        (at_once,) = cohorts.recent_cohorts(database, state)
        assert sorted(at_once.tally.first + at_once.tally.last) == sorted(stepwise.tally.first + stepwise.tally.last)

        erase(database, None, next(row.borrower_id for row in made if row.score_id in at_once.tally.first), "tester")
        (month,) = check(database).months
        assert (month.scores, month.models["overdue"].drift.borrowers) == (len(made), 19)


def test_a_store_without_scores_has_nothing_to_report(settings):
    found = command(settings, "monitor")
    assert (found.exit_code, found.stdout) == (0, "No score is stored yet. `POST /score` stores them.\n")


def test_one_server_at_a_time_claims_the_round(database):
    assert [board.claim(database, 3600), board.claim(database, 3600), board.claim(database, 0)] == [True, False, True]
