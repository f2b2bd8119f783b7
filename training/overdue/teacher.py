"""The blend of boosters and a logistic regression whose scores the network learns.

Outcomes are noisy and few, and a network fitted to them alone mostly learns their noise. These models stand that
noise better, and can score any number of examples for it. Each is fitted once for each fold of borrowers: the folds'
mean is its score, and its scores on the borrowers that it did not see set its share and the calibration.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xgboost

from app.kernels import Floats, Ints
from app.tasks import Tasks
from training.calibration import Calibration, calibrate
from training.overdue.members import Table, boosted, fit_booster, linear, signed_regression
from training.splits import folds

FOLDS = 5
RIDGE = 70.0
SHARE_PENALTY = 20.0  # holds the shares near equal until there are outcomes enough to tell the members apart
PLENTY = 10_000  # with this many bad outcomes, one fold serves as well as all of them


class _Booster(NamedTuple):
    table: Table
    width: int  # how many of the static numbers it reads


class _Course(NamedTuple):
    table: Table
    boosters: list[_Booster]
    signs: Ints
    seed: int


@dataclass(frozen=True)
class Teacher:
    boosters: list[Sequence[xgboost.Booster]]  # for each member, one for each fold
    weights: Floats
    shares: Floats  # of each booster, then of the regression
    calibration: Calibration

    def log_odds(self, static: Floats) -> Floats:
        members = [np.mean([boosted(booster, static) for booster in member], axis=0) for member in self.boosters]
        return self.calibration.apply(np.einsum("i,ij->j", self.shares, [*members, linear(static, self.weights)]))


def fit_teacher(table: Table, derived: Table | None, signs: Ints, selected: int, seed: int, tasks: Tasks) -> Teacher:
    """The last `selected` static numbers were chosen by these same labels, so one booster goes without them."""
    width = len(signs)
    boosters = [_Booster(table, width)]
    if 0 < selected < width:
        boosters.append(_Booster(table, width - selected))
    if derived:
        boosters.append(_Booster(derived, width))
    helds = [held for _, held in folds(table.borrowers, table.labels, FOLDS, seed) if len(held)]
    helds = helds[:1] if table.labels.sum() >= PLENTY else helds
    course, left_out = _Course(table, boosters, signs, seed), [np.unique(table.borrowers[held]) for held in helds]
    blocks = [(member, *fold) for member in range(len(boosters) + 1) for fold in enumerate(left_out)]
    fitted = list(tasks.map(_fit_member, course, blocks))
    *members, weights = [fitted[start : start + len(helds)] for start in range(0, len(fitted), len(helds))]

    def held_out(fold: int) -> Floats:
        static = table.static[helds[fold]]
        return np.column_stack([*(boosted(member[fold], static) for member in members), linear(static, weights[fold])])

    scores, labels = np.vstack([held_out(fold) for fold in range(len(helds))]), table.labels[np.concatenate(helds)]
    equal = np.full(scores.shape[1], 1 / scores.shape[1])
    shares = signed_regression(scores - scores.mean(axis=0), labels, np.ones(len(equal)), SHARE_PENALTY, equal)[:-1]
    shares = shares if shares.any() else equal
    calibration = calibrate(np.einsum("ij,j->i", scores, shares), labels)
    return Teacher(list(members), np.mean(weights, axis=0), shares, calibration)


def _fit_member(course: _Course, block: tuple[int, int, Ints]) -> Any:
    """A booster, or after the last of them the regression's weights."""
    member, fold, left_out = block
    if member == len(course.boosters):
        return _fit_regression(course, left_out)
    table, width = course.boosters[member]
    return fit_booster(
        table, np.isin(table.borrowers, left_out), course.signs[:width], course.seed + member * FOLDS + fold
    )


def _fit_regression(course: _Course, left_out: Ints) -> Floats:
    kept = ~np.isin(course.table.borrowers, left_out)
    static, labels = course.table.static[kept], course.table.labels[kept]
    return signed_regression(static, labels, course.signs, RIDGE, np.zeros(len(course.signs)))
