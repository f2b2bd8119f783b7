"""Monitoring's report and a comparison of versions, for the terminal."""

import math
from collections.abc import Sequence

from app.models.bundle import MODELS
from app.monitoring.comparison import ROLES, Comparison, Contest
from app.monitoring.report import ModelMonth, Month, Report
from latecast.tables import print_table

FEATURES_SHOWN = 5


def print_report(report: Report) -> None:
    if report.latest_news:
        print(f"The latest payment or status is of {report.latest_news[:10]}: {report.feed_lag_days:,.1f} days ago.\n")
    if not report.months:
        print("No score is stored yet. `POST /score` stores them.")
        return
    print_table(
        ("month", "version", "scores", "feed lag", "notices"),
        (
            (
                month.month,
                month.model_version,
                f"{month.scores:,}",
                _figure(month.feed_lag_days, ",.1f", " days"),
                ", ".join(f"{notice} {count:,}" for notice, count in month.notices.items()) or None,
            )
            for month in report.months
        ),
    )
    for name in MODELS:
        if months := [(month, month.models[name]) for month in report.months if name in month.models]:
            _print_model(name, months)
    print("\nAlarms:" if report.alarms else "\nNo alarm stands.")
    for alarm in report.alarms:
        print(f"  {alarm.kind} ({', '.join(filter(None, (alarm.model, alarm.month)))}): {alarm.text}")


def _print_model(name: str, months: Sequence[tuple[Month, ModelMonth]]) -> None:
    print(f"\nThe {name} model")
    print_table(
        ("month", "version", "borrowers", "mean", "PSI", "bad", "awaited", "predicted", "actual", "AUC", "alarms"),
        (
            (
                month.month,
                month.model_version,
                f"{one.drift.borrowers:,}",
                _percent(one.drift.mean_probability),
                _figure(one.drift.psi),
                f"{one.results.bad:,} of {one.results.known:,}",
                f"{one.results.pending:,} pending",
                _percent(one.results.predicted),
                _percent(one.results.actual),
                _figure(one.results.auc),
                " ".join(alarm.kind for alarm in one.alarms) or None,
            )
            for month, one in months
        ),
    )
    month, latest = months[-1]
    if latest.drift.psi is None:
        print(f"\nToo few borrowers were scored in {month.month} to measure drift.")
    else:
        print(f"\nIts inputs in {month.month} that are furthest from training")
        print_table(
            ("PSI", "missing", "missing in training", "input"),
            (
                (_figure(one.psi), _percent(one.missing), _percent(one.missing_in_training), one.text)
                for one in latest.drift.features[:FEATURES_SHOWN]
            ),
        )
    month, latest = next((pair for pair in reversed(months) if pair[1].results.known), months[-1])
    for column, groups in latest.fairness.items():
        print(f"\nBy {column} in {month.month}, approving up to {_percent(latest.cut_off)}")
        print_table(
            ("group", "borrowers", "approved", "ratio", "bad", "predicted", "AUC", "calibration error"),
            (
                (
                    one.group,
                    f"{one.samples:,}",
                    _percent(one.approval_rate),
                    _figure(one.approval_ratio, ".2f", " (under four fifths)" * one.disadvantaged),
                    f"{one.bad:,} of {one.known:,}",
                    _percent(one.predicted),
                    _figure(one.auc),
                    _figure(one.calibration_error),
                )
                for one in groups
            ),
        )


def print_comparison(found: Comparison) -> None:
    every, later = found.every, found.since_training
    print(f"\nThe {found.model} model, on {found.scores:,} scores: {every.known:,} known, {found.pending:,} pending")
    if later.known < every.known:
        print(f"\nAll known outcomes. A version may have learnt those up to about {found.trained_until}.")
        _print_contest(every)
    print(f"\nOutcomes of scores after {found.trained_until}, which is the fair test.")
    _print_contest(later)
    print(f"\nApproving up to {_percent(found.cut_off)}")
    print_table(
        ("side", "scores", "share", "bad", "bad rate"),
        (
            (
                side.name,
                f"{side.scores:,}",
                _percent(side.scores / found.scores),
                f"{side.bad:,} of {side.known:,}",
                _percent(side.bad / side.known if side.known else None),
            )
            for side in found.sides
        ),
    )


def _print_contest(contest: Contest) -> None:
    if not contest.known:
        print("None is known yet.")
        return
    bad = f"{contest.bad:,} of {contest.known:,}"
    print_table(
        ("role", "bad", "actual", "predicted", "AUC", "KS", "Brier", "calibration error"),
        (
            (role, bad, _percent(contest.bad / contest.known), _percent(predicted), *map(_figure, others))
            for role, (predicted, *others) in zip(ROLES, (contest.champion, contest.challenger), strict=True)
        ),
    )
    gain, low, high = contest.auc_gain
    if not math.isnan(low):
        verdict = "It ranks better." if low > 0 else "It ranks worse." if high < 0 else "That could be chance."
        print(f"The challenger's AUC gain is {gain:+.3f} (95% interval {low:+.3f} to {high:+.3f}). {verdict}")


def _figure(figure: float | None, form: str = ".3f", unit: str = "") -> str:
    return "not available" if figure is None or math.isnan(figure) else f"{figure:{form}}{unit}"


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"
