"""The selection chain: ChiMerge, weights of evidence, Pearson correlation and logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from app.errors import TooLittleData
from app.features.bins import NEVER, NEVER_TEXT, Bins, Direction
from app.features.cube import Axes, Feature, Plan
from app.features.cube.layout import Layout, Rules
from app.features.cube.vocabulary import MAY_BE_NEVER
from app.history.moments import Moments
from app.kernels import Floats, Ints
from app.tasks import Tasks, Threads
from training.selection.binning import Binned, bin_features
from training.selection.folds import Folds
from training.selection.recipe import Column, Recipe
from training.selection.regression import fit_logistic, rank_by_influence
from training.selection.scorecard import Scorecard, WoeTable, tabulate
from training.selection.screening import LayOut, Screened, best_of, fingerprints, forced, screen, screen_cube

SCREENING_ROWS = 100_000
_DEFAULT = Recipe()


@dataclass(frozen=True)
class Picks:
    """Some of the cube's features and then some plain columns, each by falling influence."""

    features: list[Feature]
    extras: list[int]
    columns: list[Column]
    bins: list[Bins]
    tables: list[WoeTable]
    values: Floats  # a row for each training row
    woe: Floats  # the same, each encoded with what the other folds' borrowers showed


@dataclass(frozen=True)
class Selection:
    chosen: Picks
    shortlist: Picks
    scorecard: Scorecard
    funnel: list[tuple[str, int]]  # each stage, and the features left after it


def select(
    moments: Moments,
    labels: Ints,
    axes: Axes,
    *,
    extra: Floats | None = None,
    columns: Sequence[Column] = (),
    recipe: Recipe = _DEFAULT,
    seed: int = 0,
    tasks: Tasks | None = None,
) -> Selection:
    """Choose among the cube's features and the `extra` columns. Fewer than asked are chosen if fewer hold."""
    plain = np.empty((len(labels), 0), np.float32) if extra is None else extra
    with threadpool_limits(1):  # sums then run in one order on any number of cores
        folds = _deal(labels, moments.asked["borrower"], seed, SCREENING_ROWS)
        lay_out = _Layouts(axes, moments)
        screened = screen_cube(axes, lay_out, folds, recipe, tasks or Threads())
        source = _Source(screened, plain, columns, recipe, (axes, lay_out))
        return _choose(source, folds, _deal(labels, moments.asked["borrower"], seed))


def select_columns(
    values: Floats,
    labels: Ints,
    columns: Sequence[Column],
    *,
    borrowers: Ints | None = None,
    recipe: Recipe = _DEFAULT,
    seed: int = 0,
) -> Selection:
    """The same chain on a plain matrix. Without `borrowers`, each row is one."""
    owners = np.arange(len(labels)) if borrowers is None else borrowers
    with threadpool_limits(1):
        source = _Source(Screened([], 0, []), values, columns, recipe, None)
        return _choose(source, _deal(labels, owners, seed, SCREENING_ROWS), _deal(labels, owners, seed))


def _deal(labels: Ints, borrowers: Ints, seed: int, most_rows: int | None = None) -> Folds:
    if not 0 < labels.sum() < len(labels):
        raise TooLittleData(f"Features cannot be selected without both good and bad outcomes among {len(labels):,}.")
    return Folds.deal(labels.astype(np.int64), borrowers, seed, most_rows)


class _Layouts:
    """Keeps its last layout, since one stage after another mostly reads the same samples."""

    def __init__(self, axes: Axes, moments: Moments) -> None:
        self._rules, self._moments = Rules.of(axes), moments
        self._last: tuple[Ints, Layout] | None = None

    def __call__(self, rows: Ints) -> Layout:
        if self._last is None or not np.array_equal(self._last[0], rows):
            self._last = rows, self._rules.lay_out(self._moments.take(rows))
        return self._last[1]


class _Source(NamedTuple):
    """Every feature by number: the cube's that were binned, and then the plain columns."""

    screened: Screened
    plain: Floats
    plain_columns: Sequence[Column]
    recipe: Recipe
    cube: tuple[Axes, LayOut] | None

    def split(self, picks: Ints) -> tuple[list[Feature], list[int]]:
        features = self.screened.features
        extras = picks[picks >= len(features)] - len(features)
        return [features[pick] for pick in picks[picks < len(features)]], extras.tolist()

    def cube_first(self, picks: Ints) -> Ints:
        return picks[np.argsort(picks >= len(self.screened.features), kind="stable")]

    def bin(self, picks: Ints, folds: Folds) -> tuple[list[Column], Floats, Binned]:
        """`picks` has the cube's features first."""
        features, extras = self.split(picks)
        columns = [self.plain_columns[extra] for extra in extras]
        values = np.ascontiguousarray(self.plain[:, extras][folds.rows].T, np.float32)
        if self.cube and features:
            axes, lay_out = self.cube
            derived = Plan(axes, features).by_feature(lay_out(folds.rows))
            columns, values = [_column(axes, feature) for feature in features] + columns, np.vstack([derived, values])
        directions = forced([column.direction for column in columns], self.recipe)
        specials = [sorted({np.float32(value).item() for value in column.specials} - {NEVER}) for column in columns]
        return columns, values, bin_features(values, folds, self.recipe.binning, directions, specials)


def _column(axes: Axes, feature: Feature) -> Column:
    specials = {NEVER: NEVER_TEXT} if feature.statistic in MAY_BE_NEVER else {}
    return Column(axes.describe(feature), axes.direction(feature), specials)


def _choose(source: _Source, sample: Folds, folds: Folds) -> Selection:
    recipe, screened = source.recipe, source.screened
    allowed = [recipe.unclear or column.direction != Direction.UNCLEAR for column in source.plain_columns]
    extras = len(screened.features) + np.flatnonzero(allowed)
    _, values, binned = source.bin(extras, sample)
    varied = int(np.count_nonzero(fingerprints(values.view(np.uint32))))
    held, best = screen(values, binned, sample, recipe, len(extras))
    groups = [best._replace(picks=extras[best.picks]), *screened.candidates]
    pool = source.cube_first(best_of(groups, recipe, sum(len(group.picks) for group in groups)).picks)

    _, values, binned = source.bin(pool, sample)
    values = binned.cross_fitted(values, sample)
    ranking = pool[rank_by_influence(values, sample.labels, recipe.ridge, recipe.size)]

    listed = source.cube_first(ranking[: max(recipe.size, recipe.shortlist)])
    columns, values, binned = source.bin(listed, folds)
    woe, callers_order = binned.cross_fitted(values, folds), np.argsort(folds.rows)
    tables = [tabulate(binned, feature, column) for feature, column in enumerate(columns)]

    def picks(rows: Ints) -> Picks:
        described = [columns[row] for row in rows], [tables[row][0] for row in rows], [tables[row][1] for row in rows]
        matrices = (np.ascontiguousarray(matrix[rows].T)[callers_order] for matrix in (values, woe))
        return Picks(*source.split(listed[rows]), *described, *matrices)

    rows = np.flatnonzero(np.isin(listed, ranking[: recipe.size]))
    chosen = picks(rows)
    intercept, weights = fit_logistic(woe[rows], folds.labels, recipe.ridge, np.zeros(len(rows)))
    funnel = [
        ("Candidates", (source.cube[0].size if source.cube else 0) + len(source.plain_columns)),
        ("Eligible, and not empty, constant or a repeat", len(screened.features) + varied),
        ("Informative after ChiMerge and WOE", screened.held + held),
        ("Strongest of their kind, after Pearson correlation", len(pool)),
        ("Most influential in logistic regression", len(rows)),
    ]
    return Selection(chosen, picks(np.arange(len(listed))), Scorecard(intercept, weights, chosen.tables), funnel)
