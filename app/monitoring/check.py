"""One check of the stored scores: the report, and the alarms that stand."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.history.calendar import calendar_of, iso_day, now
from app.history.moments import Moments
from app.history.questions import open_questions
from app.history.recall import recall
from app.history.records import NO_DAY
from app.kernels import Floats
from app.models.bundle import MODELS, BadBundle, Bundle
from app.models.fairness import APPROVED_PERCENT, groups_of, treatments
from app.monitoring import drift, results
from app.monitoring.cohorts import Cohort, recent_cohorts
from app.monitoring.drift import Spread
from app.monitoring.feed import covered_until, lag_days, latest_news
from app.monitoring.outcomes import look_back
from app.monitoring.replay import bundles_of
from app.monitoring.report import Alarm, Group, Kind, ModelMonth, Month, Report, Results
from app.monitoring.stored import read_scores
from app.store import ledger, registry
from app.store.database import Database, reading
from app.store.ledger import State
from app.store.scores import StoredScore

STANDING_MONTHS = 2  # so that a month's first few scores, which prove nothing, do not silence the one before
_OF_OUTCOMES = (Kind.CALIBRATION, Kind.RANKING)


class _Past(NamedTuple):
    """A model's months so far, oldest first."""

    spreads: list[Spread]
    results: list[Results]


def check(database: Database, cut_off: float | None = None) -> Report:
    """`cut_off` is for fairness. By default each model has its own, which approved four fifths in training."""
    with reading(database.ledger) as connection:
        state = ledger.read_state(connection)
    with reading(database.service) as connection:
        live_version = registry.roles(connection).champion
    cohorts, bundles = recent_cohorts(database, state), bundles_of(database)
    pasts: dict[tuple[str, str], _Past] = defaultdict(lambda: _Past([], []))  # by version and model

    def models_of(cohort: Cohort) -> dict[str, ModelMonth]:
        try:
            bundle = bundles(cohort.model_version)
        except BadBundle:  # a retired one must not end the watch on the live one; replay reports it
            if cohort.model_version == live_version:
                raise
            return {}
        return _models(database, bundle, cohort, pasts, state.policy.audit, cut_off)

    months = [
        Month(
            month=cohort.month,
            model_version=cohort.model_version,
            scores=cohort.tally.scores,
            feed_lag_days=cohort.tally.feed_lag_days,
            notices=dict(cohort.tally.notices.most_common()),
            models=models_of(cohort),
        )
        for cohort in cohorts
    ]
    calendar, news, until = calendar_of(state.policy.timezone), latest_news(state), covered_until(state)
    return Report(
        checked_at=calendar.iso(now()),
        live_version=live_version,
        latest_news=None if news is None else calendar.iso(news),
        feed_lag_days=lag_days(state, now()),
        outcomes_until=None if until == NO_DAY else iso_day(until),
        alarms=_feed_alarms(state, cohorts) + _standing([one for one in months if one.model_version == live_version]),
        months=months,
    )


def default_cut_off(bundle: Bundle, model: str) -> float:
    return bundle.references[model].quantiles[APPROVED_PERCENT]


def probabilities_of(made: Sequence[StoredScore], model: str) -> Floats:
    return np.array([score.answer[f"{model}_probability"] for score in made], np.float64)


def _models(
    database: Database,
    bundle: Bundle,
    cohort: Cohort,
    pasts: dict[tuple[str, str], _Past],
    audit: Sequence[str],
    cut_off: float | None,
) -> dict[str, ModelMonth]:
    """Drift goes by a borrower's last score, to show a change at once. Outcomes go by the first, because whether
    a borrower is scored again may depend on how they pay."""
    found = read_scores(database, sorted({*cohort.tally.first, *cohort.tally.last}))
    first, last = ([found[one] for one in ids if one in found] for ids in (cohort.tally.first, cohort.tally.last))
    if not (first and last):  # they have been erased, or have expired
        return {}
    histories, outcomes = look_back(database, bundle, first)
    known = recall(histories, open_questions(np.arange(len(first)), [score.as_of for score in first]), bundle.policy)
    groups = {column: groups_of([row.get(column) for row in known.background]) for column in audit}
    history_days = _history_days(known)

    models = {}
    for name, model in bundle.models.items():
        reference, past, trained = bundle.references[name], pasts[bundle.version, name], bundle.metrics[name]
        inputs = np.concatenate([score.inputs[name] for score in last])
        spread = Spread.of(reference, inputs, probabilities_of(last, name), history_days)
        moved, alarms = drift.drift_of(spread, past.spreads, reference, model.columns)

        probabilities = probabilities_of(first, name)
        fared = results.results_of(outcomes[name], probabilities)
        # A default is the same event in each month of its horizon, so more months are no more evidence.
        pooled = past.results if name == "overdue" else []
        alarms |= results.alarms_of(fared, outcomes[name], probabilities, pooled, trained["intervals"]["auc"][0])
        past.spreads.append(spread)
        past.results.append(fared)
        approved = default_cut_off(bundle, name) if cut_off is None else cut_off
        models[name] = ModelMonth(
            drift=moved,
            results=fared,
            auc_in_training=trained["auc"],
            cut_off=approved,
            fairness={
                column: [
                    Group(**group._asdict(), disadvantaged=group.disadvantaged)
                    for group in treatments(members, probabilities, outcomes[name].labels, approved)
                ]
                for column, members in groups.items()
            },
            alarms=[Alarm(kind=kind, model=name, month=cohort.month, text=text) for kind, text in alarms.items()],
        )
    return models


def _history_days(known: Moments) -> float:
    today = known.asked["today"]
    began = today.copy()
    for days, offsets in (
        (known.instalments["known_day"], known.instalment_offsets),
        (known.inquiries["day"], known.inquiry_offsets),
    ):
        np.minimum.at(began, np.repeat(np.arange(len(known)), np.diff(offsets)), days)
    return float((today - began).mean())


def _standing(months: Sequence[Month]) -> list[Alarm]:
    """Each kind's newest alarm, among the latest months that have enough scores, or enough outcomes, to judge."""
    standing: dict[tuple[str, Kind], Alarm] = {}
    for name in MODELS:
        own = [month.models[name] for month in months if name in month.models]
        scored = [month for month in own if month.drift.borrowers >= drift.LEAST_BORROWERS]
        matured = [month for month in own if results.can_be_judged(month.results)]
        for judged, of_outcomes in ((scored, False), (matured, True)):
            alarms = (alarm for month in judged[-STANDING_MONTHS:] for alarm in month.alarms)
            standing |= {(name, alarm.kind): alarm for alarm in alarms if (alarm.kind in _OF_OUTCOMES) == of_outcomes}
    return list(standing.values())


def _feed_alarms(state: State, cohorts: Sequence[Cohort]) -> list[Alarm]:
    """A feed that has stopped matters only if borrowers are scored past its end."""
    asked = [min(cohort.tally.latest_as_of or 0, now()) for cohort in cohorts]
    if not asked or not state.is_stale(max(asked), state.policy) or not lag_days(state, max(asked)):
        return []
    text = (
        f"The ledger's latest payment or status is {lag_days(state, max(asked)):,.0f} days older than the latest "
        "score, so instalments that were paid may count as overdue."
    )
    return [Alarm(kind=Kind.STALE_FEED, model=None, month=cohorts[-1].month, text=text)]
