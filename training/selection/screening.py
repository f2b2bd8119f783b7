"""Goes through the cube a block at a time, keeping only the features that could be chosen."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from app.features.cube import Axes, Direction, Feature, Plan
from app.features.cube.layout import Layout
from app.features.cube.vocabulary import CONDITIONS, STATISTICS
from app.kernels import Floats, Ints, kernel
from app.tasks import Tasks
from training.selection.binning import Binned, bin_features
from training.selection.folds import FOLDS, Folds
from training.selection.pearson import profiles, unlike
from training.selection.recipe import Recipe

_MOST_SPARE = 600  # features beyond those wanted that the regression may choose among

LayOut = Callable[[Ints], Layout]  # of the samples with these numbers


class Candidates(NamedTuple):
    """The features that held across folds and are unlike each other, strongest first."""

    picks: Ints
    strengths: Floats
    profiles: Ints

    def take(self, rows: Ints) -> "Candidates":
        return Candidates(self.picks[rows], self.strengths[rows], self.profiles[rows])


class Screened(NamedTuple):
    features: list[Feature]  # those that were binned; candidates are numbered by their place here
    held: int
    candidates: list[Candidates]


class _Cube(NamedTuple):
    axes: Axes
    layout: Layout
    folds: Folds
    recipe: Recipe
    keep: int


def screen_cube(axes: Axes, lay_out: LayOut, folds: Folds, recipe: Recipe, tasks: Tasks) -> Screened:
    """Each indicator keeps its own best, so that one strong signal in many guises cannot crowd out the weak ones."""
    probe = lay_out(folds.probe(folds.rows))
    slices = list(_slices(axes, recipe))
    blocks, met = [], {0}
    for features, marks in zip(slices, tasks.map(_fingerprint, (axes, probe), slices), strict=True):
        block = []
        for feature, mark in zip(features, marks.tolist(), strict=True):
            if mark not in met:
                met.add(mark)
                block.append(feature)
        if block:
            blocks.append(block)
    if not blocks:
        return Screened([], 0, [])

    wanted = max(recipe.size, recipe.shortlist)
    pool = wanted + min(2 * wanted, _MOST_SPARE)
    cube = _Cube(axes, lay_out(folds.rows), folds, recipe, max(12, 3 * pool // len(blocks)))
    each_keeps = -(-pool // len({block[0].indicator for block in blocks}))
    binned: list[Feature] = []
    held, candidates = 0, []
    results = zip(blocks, tasks.map(_screen_block, cube, blocks), strict=True)
    for _, of_indicator in groupby(results, lambda result: result[0][0].indicator):
        found = []
        for block, (its_held, its_best) in of_indicator:
            found.append(its_best._replace(picks=its_best.picks + len(binned)))
            binned += block
            held += its_held
        candidates.append(best_of(found, recipe, each_keeps))
    return Screened(binned, held, candidates)


def screen(values: Floats, binned: Binned, folds: Folds, recipe: Recipe, most: int) -> tuple[int, Candidates]:
    """How many of these features hold, and the best of those."""
    strengths = binned.gains.sum(axis=1)
    holds = strengths > 0
    if recipe.binning.cross_fit:
        holds &= (binned.gains > 0).sum(axis=1) > FOLDS // 2
    picks = np.flatnonzero(holds)
    encoded = binned.take(picks).encoded(folds.probe(values)[picks])
    return len(picks), best_of([Candidates(picks, strengths[picks], profiles(encoded))], recipe, most)


def best_of(groups: Sequence[Candidates], recipe: Recipe, most: int) -> Candidates:
    joined = Candidates(*map(np.concatenate, zip(*groups, strict=True)))
    ranked = joined.take(np.argsort(-joined.strengths, kind="stable"))
    return ranked.take(unlike(ranked.profiles, recipe.correlation, most))


def forced(directions: Sequence[Direction], recipe: Recipe) -> Ints:
    """The way that risk must go along each feature, or 0."""
    ways = np.array(directions, np.int64)
    return np.where(recipe.monotone & (ways != Direction.UNCLEAR), ways, 0)


def _slices(axes: Axes, recipe: Recipe) -> Iterator[list[Feature]]:
    """The plainest features come first, and so are the ones kept of any that repeat each other."""
    for indicator, group, condition in product(axes.indicators, axes.groups, CONDITIONS):
        kinds = [Feature(indicator, group, statistic, condition, "") for statistic in STATISTICS]
        allowed = [kind.statistic for kind in kinds if recipe.unclear or axes.direction(kind) != Direction.UNCLEAR]
        if allowed:
            yield list(map(Feature._make, product([indicator], [group], allowed, [condition], axes.periods)))


def _fingerprint(probe: tuple[Axes, Layout], features: list[Feature]) -> Ints:
    axes, layout = probe
    return fingerprints(Plan(axes, features).by_feature(layout).view(np.uint32))


@kernel
def fingerprints(bits: Ints) -> Ints:
    """A number for each row that only an equal row shares, or 0 for a constant one."""
    factors, state = np.empty(bits.shape[1], np.uint64), np.uint64(1)
    for column in range(len(factors)):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)  # Knuth's MMIX generator
        factors[column] = state ^ (state >> np.uint64(32))
    marks = np.zeros(len(bits), np.uint64)
    for row in range(len(bits)):
        mark, varies = np.uint64(0), np.uint64(0)
        for column in range(len(factors)):
            value = np.uint64(bits[row, column])
            mark += (value ^ (value >> np.uint64(20))) * factors[column]
            varies |= value ^ np.uint64(bits[row, 0])
        marks[row] = mark if varies else np.uint64(0)
    return marks


def _screen_block(cube: _Cube, features: list[Feature]) -> tuple[int, Candidates]:
    values = Plan(cube.axes, features).by_feature(cube.layout)
    directions = forced([cube.axes.direction(feature) for feature in features], cube.recipe)
    binned = bin_features(values, cube.folds, cube.recipe.binning, directions)
    return screen(values, binned, cube.folds, cube.recipe, cube.keep)
