"""Trains the default model: mines patterns, finds how many trees help, grows them, and calibrates."""

from typing import NamedTuple

import numpy as np

from app.errors import TooLittleData
from app.features.inquiry_sources import ANY, Source
from app.kernels import Floats, Ints
from app.models.default_inputs import Aggregates, PatternSet
from app.models.metrics import log_loss
from training.calibration import calibrate
from training.checks import check_inquiries
from training.default.aggregates import directions, learn_aggregates
from training.default.booster import Design, Growth
from training.default.choice import choose
from training.default.export import export
from training.default.findings import Findings, PatternFinding
from training.default.items import learn_sources
from training.default.mining import chi_squares
from training.default.recipe import Recipe, recipe_for
from training.default.scorecard import PlainScorecard
from training.default.search import Found, narrowed, search
from training.fitting import Fitted, Job, Samples
from training.splits import folds

FOLDS = 3
MOST_TREES = 600  # in a fold
STEP = 25  # trees between two looks at the held-out samples
PATIENCE = 6  # looks without a new best
MOST_SAMPLES = 100_000
MOST_MINED = 20_000  # samples; also the most for a booster on thousands of patterns
BLANK_SHARE = 0.1


class Draft(NamedTuple):
    """A booster and its patterns, learned from some of the samples."""

    found: Found
    design: Design
    growth: Growth


def fit(job: Job, recipe: Recipe | None = None) -> Fitted[Findings]:
    check_inquiries(job.samples.moments.inquiries)
    recipe = recipe or recipe_for(job.preset, job.policy.inquiries, job.samples)
    random = np.random.default_rng(job.seed)
    picks = _thinned(job.samples.labels, MOST_SAMPLES if recipe.top_share is None else MOST_MINED, random)
    samples = job.samples.take(picks)
    labels = samples.labels
    thinning = _log_odds(job.samples.labels) - _log_odds(labels)

    sources = learn_sources(samples.moments, job.policy, job.words)
    for group, types in job.policy.inquiries.groups.items():
        if absent := sorted(set(types) - set(job.words.values())):
            job.progress(f"no inquiry has the type {', '.join(map(repr, absent))}, which the group {group!r} names")
    aggregates = learn_aggregates(samples.moments, job.policy, job.words, sources)
    scorecard = PlainScorecard(aggregates, samples, thinning, job.seed)
    if not recipe.aggregates:
        aggregates = Aggregates(aggregates.spec.model_copy(update={"context": None, "features": [], "counts": []}))
        sources = [source for source in sources if source != ANY] or sources
    values = aggregates.values(samples.moments.without_terms(random.random(len(samples)) < BLANK_SHARE))

    def draft(kept: Ints) -> tuple[Draft, Floats]:
        trends = directions(aggregates, values[kept], labels[kept])
        found = _mine(samples, kept, values, Design(aggregates.columns, trends), sources, recipe, job.seed)
        patterns = found.patterns
        inputs = np.hstack((values, patterns.values(samples.moments)))
        design = Design([*aggregates.columns, *patterns.columns], trends + [0] * len(patterns.columns))
        return Draft(found, design, Growth(design, inputs[kept], labels[kept], job.seed)), inputs

    job.progress("mining inquiry patterns")
    trials = []
    for kept, held in folds(samples.borrowers, labels, FOLDS, job.seed):
        trial, inputs = draft(kept)
        trials.append((trial.growth, held, inputs[held]))
    job.progress("growing trees")
    trees, held_out = _best_size(trials, labels)
    del trials
    calibration = calibrate(held_out, labels)
    calibration = calibration._replace(intercept=calibration.intercept + thinning)

    final, inputs = draft(np.arange(len(samples)))
    final.growth.grow_to(trees)
    files = export(final.growth, final.design, inputs, calibration, aggregates, final.found.patterns)
    gains = final.growth.importances()
    first = len(aggregates.columns)
    findings = Findings(
        patterns=_pattern_findings(final.found.patterns, inputs[:, first:], labels, job.samples.labels, gains[first:]),
        importances=sorted(zip(final.design.columns, gains.tolist(), strict=True), key=lambda pair: -pair[1]),
        months=recipe.months,
        support=recipe.support,
        default_support=recipe.default_support,
        length_cap=final.found.length_cap,
        mined=final.found.met,
        trees=trees,
        scorecard=scorecard,
    )
    return Fitted(files, findings)


def _thinned(labels: Ints, most: int, random: np.random.Generator) -> Ints:
    """About `most` samples. An outcome that would be left with under a twentieth of them is thinned less."""
    counts = np.bincount(labels)
    rates = np.maximum(most / len(labels), most / 20 / counts)
    return np.flatnonzero(random.random(len(labels)) < rates[labels])


def _log_odds(labels: Ints) -> float:
    return float(np.log(labels.mean() / (1 - labels.mean())))


def _mine(
    samples: Samples,
    kept: Ints,
    values: Floats,
    design: Design,
    sources: list[Source],
    recipe: Recipe,
    seed: int,
) -> Found:
    kept = kept[_thinned(samples.labels[kept], MOST_MINED, np.random.default_rng(seed))]
    mined = samples.take(kept)
    found = search(mined, sources, recipe)
    if not found.patterns.spec.patterns and not design.columns:
        raise TooLittleData(
            f"No pattern of inquiries in the last {recipe.months} months is frequent enough. "
            "Under [inquiries], raise months or lower support."
        )
    picks: Ints = np.arange(len(found.patterns.spec.patterns))
    if recipe.top_share is None:
        known = np.full(len(kept), _log_odds(mined.labels))
        if design.columns:
            known = Growth(design, values[kept], mined.labels, seed, rate=0.2).grow_to(30).log_odds(values[kept])
        picks = choose(found.patterns, mined, known)
    return found._replace(patterns=narrowed(found.patterns, picks))


def _best_size(trials: list[tuple[Growth, Ints, Floats]], labels: Ints) -> tuple[int, Floats]:
    """How many trees to grow on all samples, and the held-out log-odds that so many give."""

    def held_out(trees: int) -> Floats:
        log_odds = np.empty(len(labels))
        for growth, held, inputs in trials:
            log_odds[held] = growth.grow_to(trees).log_odds(inputs, trees)
        return log_odds

    least, best = np.inf, STEP
    for trees in range(STEP, MOST_TREES + 1, STEP):
        raw = held_out(trees)
        # Trees grow too sure well before they rank worse, and calibration mends that.
        if (loss := log_loss(labels, calibrate(raw, labels).apply(raw))) < least:
            least, best = loss, trees
        elif trees - best >= STEP * PATIENCE:
            break
    best = best * FOLDS // (FOLDS - 1)  # more samples bear more trees
    return best, held_out(best)


def _pattern_findings(
    patterns: PatternSet, matches: Floats, labels: Ints, all_labels: Ints, gains: Floats
) -> list[PatternFinding]:
    matched, bad = matches.sum(axis=0).astype(np.int64), matches[labels == 1].sum(axis=0).astype(np.int64)
    default_support, good_support = bad / labels.sum(), (matched - bad) / (len(labels) - labels.sum())
    defaulted = all_labels.mean() * default_support
    support = defaulted + (1 - all_labels.mean()) * good_support
    scores = chi_squares(matched, bad, len(labels), int(labels.sum()))
    figures = np.column_stack((support, default_support, defaulted / support, scores, gains)).tolist()
    found = [
        PatternFinding(column.name, column.text, *row) for column, row in zip(patterns.columns, figures, strict=True)
    ]
    return sorted(found, key=lambda finding: (-finding.importance, -finding.chi_square))
