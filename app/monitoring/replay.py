"""Computes stored scores again from the ledger's rows as they stood, and finds what differs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from pydantic import ValidationError

from app.errors import LatecastError, Unavailable
from app.history.packed import Histories
from app.models.bundle import MODELS, Bundle
from app.monitoring.as_it_stood import histories_at, read_versions, shares
from app.monitoring.stored import by_ids, opened, pages
from app.scoring.answers import answers_to, moments_for
from app.scoring.contract import Notice, ScoreRequest
from app.scoring.prediction import Predicted, predict
from app.store import registry
from app.store.database import Database, reading
from app.store.scores import StoredScore, id_at
from app.store.service_tables import scores

BATCH = 5000
# A score may differ in its last digits with the size of its batch, and from one kind of processor to another.
TOLERANCE = 1e-6
_WEIGHT_TOLERANCE = 1e-5

Bundles = Callable[[str], Bundle]


class Difference(NamedTuple):
    score_id: str
    borrower_id: str
    field: str
    stored: Any
    replayed: Any


class Replayed(NamedTuple):
    scores: int
    differences: list[Difference]


def bundles_of(database: Database) -> Bundles:
    @lru_cache(maxsize=8)
    def load(version: str) -> Bundle:
        with reading(database.service) as connection:
            return registry.load(connection, version)

    return load


def selection(borrower_id: str | None) -> sa.Select[Any]:
    every: sa.Select[Any] = sa.select(scores)
    return every if borrower_id is None else every.where(scores.c.borrower_id == borrower_id)


def rescore(bundle: Bundle, made: Sequence[StoredScore], histories: Histories) -> Predicted:
    """Score i's own request, asked of history i."""
    return predict(bundle, moments_for(_requests(made), [score.as_of for score in made], histories, bundle.policy))


def replay(database: Database, start: int, end: int, borrower_id: str | None = None) -> Iterator[Replayed]:
    """A batch at a time, for the scores that were made from `start` up to `end`."""
    bundles = bundles_of(database)
    for page in pages(database, selection(borrower_id), id_at(start), id_at(end), BATCH):
        differences = sorted(_differences(database, bundles, page), key=lambda found: found.score_id)
        # A borrower who is erased just now loses the rows first and then the scores.
        suspects = sorted({found.score_id for found in differences})
        standing = {row.score_id for row in by_ids(database, sa.select(scores.c.score_id), suspects)}
        yield Replayed(len(page), [found for found in differences if found.score_id in standing])


def _requests(made: Sequence[StoredScore]) -> list[ScoreRequest]:
    return [ScoreRequest.model_validate(score.request) for score in made]


def _differences(database: Database, bundles: Bundles, page: Sequence[sa.Row[Any]]) -> Iterator[Difference]:
    by_version: dict[str, list[StoredScore]] = defaultdict(list)
    for row in page:
        if (score := opened(row)) is None or not _is_whole(score):
            yield Difference(row.score_id, row.borrower_id, "record", "damaged", None)
            continue
        by_version[score.model_version].append(score)
        # Monitoring reads these columns, which repeat the answer.
        copies = {f"{name}_probability": getattr(row, f"{name}_probability") for name in MODELS}
        for field, copy in (copies | {"borrower_id": row.borrower_id, "notices": row.notices.split()}).items():
            if copy != score.answer.get(field):
                yield Difference(row.score_id, row.borrower_id, f"{field} (column)", copy, score.answer.get(field))

    stored = read_versions(database, [row.borrower_id for row in page])
    for version, made in by_version.items():
        try:
            bundle = bundles(version)
        except Unavailable:
            raise
        except LatecastError as error:
            yield from (Difference(one.score_id, one.borrower_id, "model", version, str(error)) for one in made)
            continue
        for share in shares(stored, [score.borrower_id for score in made]):
            part = made[share]
            histories = histories_at(stored, [score.borrower_id for score in part], [score.position for score in part])
            yield from _against(bundle, part, histories)


def _is_whole(score: StoredScore) -> bool:
    try:
        _requests([score])
    except ValidationError:
        return False
    return isinstance(score.answer, dict)


def _against(bundle: Bundle, made: Sequence[StoredScore], histories: Histories) -> Iterator[Difference]:
    predicted = rescore(bundle, made, histories)
    # Whether the feed had stopped was a fact about the whole portfolio at the time, and is taken as stored.
    stale = [Notice.STALE_FEED in score.answer.get("notices", ()) for score in made]
    answers = answers_to(_requests(made), [score.score_id for score in made], histories, bundle, predicted, stale)
    for score, answer in zip(made, answers, strict=True):
        for field, value in answer.items():
            if not _agrees(field, score.answer.get(field), value):
                yield Difference(score.score_id, score.borrower_id, field, score.answer.get(field), value)

    for name, inputs in predicted.inputs.items():
        absent = np.full_like(inputs[:1], np.inf)
        rows = (score.inputs.get(name, absent) for score in made)
        kept = np.concatenate([row if row.shape == absent.shape else absent for row in rows])
        apart = ~np.isclose(kept, inputs, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True)
        for place in np.flatnonzero(apart.any(axis=1)).tolist():
            score, column = made[place], int(apart[place].argmax())
            field = f"{name} input {bundle.models[name].columns[column].name}"
            yield Difference(
                score.score_id, score.borrower_id, field, float(kept[place, column]), float(inputs[place, column])
            )


def _agrees(field: str, stored: Any, replayed: Any) -> bool:
    if stored == replayed:
        return True
    try:
        if field == "attention":
            return all(
                old | {"weight": 0} == new | {"weight": 0} and abs(old["weight"] - new["weight"]) <= _WEIGHT_TOLERANCE
                for old, new in zip(stored, replayed, strict=True)
            )
        if field.endswith("_probability"):
            return math.isclose(stored, replayed, abs_tol=TOLERANCE)
        if field.endswith("_points"):  # a last digit can tip the rounding
            return bool(abs(stored - replayed) <= 1)
        return field == "notices" and tuple(stored) == replayed
    except (TypeError, KeyError, ValueError):  # it has another shape
        return False
