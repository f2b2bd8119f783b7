"""Trains the overdue model: derive, select, learn, calibrate, export."""

from collections import Counter

import numpy as np
import xgboost

from app.errors import TooLittleData
from app.features.context import Context
from app.features.cube import Axes, learn_axes
from app.features.sequence import Window
from app.features.topics import Input
from app.models.overdue import NETWORK_FILE, SPEC_FILE, Spec
from app.models.overdue_inputs import Encoding, Inputs, Layout
from training import selection
from training.fitting import Fitted, Job, Samples
from training.overdue.findings import OverdueFindings
from training.overdue.recipes import RECIPES
from training.overdue.reference import reference_row
from training.overdue.scaling import describe, learn_scales
from training.overdue.teacher import fit_teacher


def fit(job: Job) -> Fitted[OverdueFindings]:
    if not job.samples.moments.instalments["step"].any():
        raise TooLittleData("No sample has an earlier repayment to learn from. Import the repayments table too.")
    from training.overdue.export import export
    from training.overdue.learning import learn
    from training.overdue.lessons import taught_lessons, with_blanks
    from training.overdue.network import initial_weights

    recipe, random = RECIPES["default"], np.random.default_rng(job.seed)
    samples = job.samples
    if len(samples) > 60_000:
        samples = samples.take(np.sort(random.choice(len(samples), 60_000, replace=False)))
    job.progress("Deriving and selecting features")
    axes, selected = _select(job, samples)
    layout = Layout(
        context=Context.learn(samples.moments, job.policy, job.words).to_dict(),
        axes=axes,
        features=selected.chosen.features,
        bins=selected.chosen.bins,
        window=Window.learn(samples.moments, job.policy, job.words).to_dict(),
    )
    inputs = Inputs(layout)
    samples, _ = with_blanks(samples, random)
    rows = inputs.of(samples.moments)
    scales = learn_scales(inputs, rows, flags_only=recipe.flags_only)
    encode = Encoding(inputs, scales)
    described, signs = describe(inputs, scales)
    steps, _, static = encode(rows)
    job.progress("Fitting the teacher")
    teacher = fit_teacher(static, samples.labels, samples.borrowers, signs, job.seed, job.tasks)
    pairs = max(len(samples), min(4 * len(samples), 30_000))
    lessons = taught_lessons(samples, inputs, encode, teacher, recipe.taught, pairs, job.policy, random)
    job.progress("Training the network")
    weights = initial_weights(recipe, steps.shape[2], static.shape[1], random)
    *_, weights = learn(weights, lessons, recipe, min(max(pairs // 20, 400), 2500), random)
    spec = Spec(layout=layout, scales=scales, reference=reference_row(inputs, rows))
    files = {SPEC_FILE: spec.model_dump_json().encode(), NETWORK_FILE: export(weights)}
    return Fitted(files, OverdueFindings(axes, selected, _importances(teacher.boosters, described)))


def _select(job: Job, samples: Samples) -> tuple[Axes, selection.Selection]:
    axes = learn_axes(samples.moments, job.policy, job.words, job.preset)
    recipe = selection.PAPER if job.preset == "paper" else selection.Recipe(monotone=True, unclear=False)
    recipe = recipe._replace(size=job.features, shortlist=job.features)
    return axes, selection.select(samples.moments, samples.labels, axes, recipe=recipe, seed=job.seed, tasks=job.tasks)


def _importances(boosters: list[xgboost.Booster], described: list[Input]) -> list[tuple[Input, float]]:
    gains: Counter[Input] = Counter()
    for booster in boosters:
        for name, gain in booster.get_score(importance_type="total_gain").items():
            gains[described[int(name[1:])]] += gain
    return [(column, gain / gains.total()) for column, gain in gains.most_common()]
