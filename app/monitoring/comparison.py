"""Two versions on the same stored requests: how each did where the outcome is known, and who would swap sides."""

import math
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.errors import LatecastError
from app.history.calendar import calendar_of, day_number, iso_day
from app.history.records import UNKNOWN
from app.kernels import Floats
from app.models import metrics
from app.models.bundle import MODELS, Bundle
from app.monitoring.as_it_stood import histories_at, read_versions, shares
from app.monitoring.check import default_cut_off, probabilities_of
from app.monitoring.cohorts import recent_cohorts
from app.monitoring.evidence import auc_influence
from app.monitoring.outcomes import look_back
from app.monitoring.replay import bundles_of, rescore
from app.monitoring.stored import by_ids, read_scores
from app.store import ledger, registry
from app.store.database import Database, reading
from app.store.scores import StoredScore
from app.store.service_tables import shadow_scores

ROLES = ("champion", "challenger")
SIDES = {
    (True, True): "approved by both",
    (True, False): "approved by the champion only",
    (False, True): "approved by the challenger only",
    (False, False): "declined by both",
}


class Showing(NamedTuple):
    """One version's figures. Those that the outcomes do not define are NaN."""

    predicted: float
    auc: float
    ks: float
    brier: float
    calibration_error: float


class Contest(NamedTuple):
    known: int
    bad: int
    champion: Showing
    challenger: Showing
    auc_gain: tuple[float, float, float]  # the challenger's, and its 95% interval


class Side(NamedTuple):
    name: str
    scores: int
    known: int
    bad: int


class Comparison(NamedTuple):
    model: str
    scores: int
    pending: int
    every: Contest
    trained_until: str  # about the last day of an outcome that either version learnt
    since_training: Contest
    cut_off: float
    sides: list[Side]
    swaps: pl.DataFrame


def contenders(database: Database, champion: str | None, challenger: str | None) -> tuple[Bundle, Bundle]:
    """By default the live version, and the one in shadow or else the newest other."""
    with reading(database.service) as connection:
        roles, published = registry.roles(connection), registry.published(connection)
    if (champion := champion or roles.champion) is None:
        raise registry.NoModel
    others = (version for version in (roles.challenger, *reversed(published)) if version and version != champion)
    if (challenger := challenger or next(others, champion)) == champion:
        raise LatecastError(f"There is no other version to compare {champion} with. See `latecast models list`.")
    bundles = bundles_of(database)
    return bundles(champion), bundles(challenger)


def compare(database: Database, champion: Bundle, challenger: Bundle, cut_off: float | None) -> list[Comparison]:
    """For each model that both have, on monitoring's sample, with outcomes by the champion's definitions."""
    models = [name for name in MODELS if name in champion.models and name in challenger.models]
    if not models:
        raise LatecastError(f"{champion.version} and {challenger.version} have no model in common.")
    with reading(database.ledger) as connection:
        state = ledger.read_state(connection)
    samples = (list(read_scores(database, cohort.tally.first).values()) for cohort in recent_cohorts(database, state))
    frames = [_side_by_side(database, champion, challenger, made, models) for made in samples if made]
    if not frames:
        raise LatecastError(
            "Versions are compared on stored scores, and there are none yet. `POST /score` stores them."
        )
    scored = pl.concat(frames).sort("score_id")
    return [
        _comparison(
            scored.filter(model=name),
            max(_trained_until(bundle, name) for bundle in (champion, challenger)),
            default_cut_off(champion, name) if cut_off is None else cut_off,
        )
        for name in models
    ]


def _trained_until(bundle: Bundle, model: str) -> int:
    """A sample's label looks ahead of its day: to a due date, commonly within a month, or over the whole horizon."""
    ahead = 31 + bundle.policy.grace_days if model == "overdue" else bundle.policy.default_horizon_days
    return day_number(date.fromisoformat(bundle.metrics[model]["train"]["last_day"])) + ahead


def _side_by_side(
    database: Database, champion: Bundle, challenger: Bundle, made: Sequence[StoredScore], models: Sequence[str]
) -> pl.DataFrame:
    outcomes = look_back(database, champion, made).outcomes
    chances = [_probabilities(database, bundle, made) for bundle in (champion, challenger)]
    asked = {field: [score.answer[field] for score in made] for field in ("score_id", "borrower_id", "as_of")}
    days = calendar_of(champion.policy.timezone).day_of([score.as_of for score in made])
    return pl.concat(
        pl.DataFrame(
            asked
            | {"model": name, "day": days, "label": outcomes[name].labels, "pending": outcomes[name].pending}
            | {role: by_model[name] for role, by_model in zip(ROLES, chances, strict=True)}
        )
        for name in models
    )


def _probabilities(database: Database, bundle: Bundle, made: Sequence[StoredScore]) -> dict[str, Floats]:
    """What the version answered, live or in shadow, or else what it would have on the ledger as it then stood."""
    if made[0].model_version == bundle.version:
        return {name: probabilities_of(made, name) for name in bundle.models}
    own = sa.select(shadow_scores).where(shadow_scores.c.model_version == bundle.version)
    shadows = {row.score_id: row for row in by_ids(database, own, [score.score_id for score in made])}
    found = {
        name: np.array([getattr(shadows.get(score.score_id), f"{name}_probability", math.nan) for score in made])
        for name in bundle.models
    }
    places = [place for place, score in enumerate(made) if score.score_id not in shadows]
    if places:
        ids = [made[place].borrower_id for place in places]
        stored = read_versions(database, ids)
        for share in shares(stored, ids):
            part = [made[place] for place in places[share]]
            histories = histories_at(stored, ids[share], [score.position for score in part])
            for name, log_odds in rescore(bundle, part, histories).log_odds.items():
                found[name][places[share]] = metrics.probability(log_odds)
    return found


def _comparison(scored: pl.DataFrame, trained_until: int, cut_off: float) -> Comparison:
    known, bad = pl.col("label") != UNKNOWN, pl.col("label") == 1
    by_champion, by_challenger = (pl.col(role) <= cut_off for role in ROLES)
    sides = [
        Side(name, *scored.filter(by_champion == one, by_challenger == other).select(*_counts(known, bad)).row(0))
        for (one, other), name in SIDES.items()
    ]
    swaps = scored.filter(by_champion != by_challenger).select(
        "model",
        "borrower_id",
        "score_id",
        "as_of",
        *(pl.col(role).alias(f"{role}_probability") for role in ROLES),
        approved_by=pl.when(by_champion).then(pl.lit(ROLES[0])).otherwise(pl.lit(ROLES[1])),
        outcome=pl.when(known).then("label"),
    )
    later = pl.col("day") > trained_until
    return Comparison(
        model=scored["model"][0],
        scores=len(scored),
        pending=int(scored["pending"].sum()),
        every=_contest(scored.filter(known)),
        trained_until=iso_day(trained_until),
        since_training=_contest(scored.filter(known, later)),
        cut_off=cut_off,
        sides=sides,
        swaps=swaps,
    )


def _counts(known: pl.Expr, bad: pl.Expr) -> list[pl.Expr]:
    return [pl.len(), known.sum().alias("known"), bad.sum().alias("bad")]


def _contest(known: pl.DataFrame) -> Contest:
    labels, (ours, theirs) = known["label"].to_numpy(), (known[role].to_numpy() for role in ROLES)
    figures = (metrics.auc, metrics.ks, metrics.brier, metrics.calibration_error)
    champion, challenger = (
        Showing(scores.mean() if len(scores) else math.nan, *(figure(labels, scores) for figure in figures))
        for scores in (ours, theirs)
    )
    gain, margin = challenger.auc - champion.auc, math.nan
    if min(labels.sum(), len(labels) - labels.sum()) > 1:
        # A borrower has a score in each of several months, and those are not independent.
        borrowers = known["borrower_id"].rank("dense").to_numpy()
        influence = np.bincount(borrowers, auc_influence(labels, theirs) - auc_influence(labels, ours))
        margin = 1.96 * math.sqrt(np.square(influence).sum())
    return Contest(len(labels), int(labels.sum()), champion, challenger, (gain, gain - margin, gain + margin))
