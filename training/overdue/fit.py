"""Trains the overdue model. TensorFlow is slow to import, so the modules that use it are imported only when needed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xgboost

from app.errors import TooLittleData
from app.features.topics import Input
from app.kernels import Floats
from app.models.overdue import NETWORK_FILE, SPEC_FILE, Spec
from app.models.overdue_inputs import Encoding, Scales
from training.fitting import Fitted, Job, Samples
from training.overdue.findings import OverdueFindings
from training.overdue.lessons import Lessons, taught_lessons
from training.overdue.members import fit_booster
from training.overdue.preparation import Prepared, at_most, prepare
from training.overdue.recipes import DERIVED_LEAD, RECIPES
from training.overdue.reference import reference_row
from training.overdue.scaling import describe, served_part
from training.overdue.teacher import Teacher, fit_teacher
from training.splits import hold_out

MOST_DERIVED = 60_000
VALIDATION = 1 / 9  # the paper's tenth of the whole, once the test tenth is gone


class _Learnt(NamedTuple):
    prepared: Prepared
    scales: Scales  # as served
    weights: dict[str, Floats]
    boosters: Sequence[xgboost.Booster]  # on all the prepared static numbers


def fit(job: Job) -> Fitted[OverdueFindings]:
    recipe, random = RECIPES[job.preset], np.random.default_rng(job.seed)
    samples = at_most(job.samples, recipe.most_samples, random)
    if not samples.moments.instalments["step"].any():
        raise TooLittleData("No sample has an earlier repayment to learn from. Import more of the repayments table.")
    prepared, scales, weights, boosters = (_from_teacher if recipe.taught else _from_outcomes)(job, samples, random)

    from training.overdue.export import export

    job.progress("exporting the network and checking it")
    inputs = prepared.inputs
    spec = Spec(layout=inputs.layout, scales=scales, reference=reference_row(inputs, prepared.rows))
    files = {SPEC_FILE: spec.model_dump_json().encode(), NETWORK_FILE: export(weights)}
    importances = _importances(boosters, describe(inputs, prepared.scales)[0])
    return Fitted(files, OverdueFindings(inputs.layout.axes, prepared.selection, importances))


def _from_teacher(job: Job, samples: Samples, random: np.random.Generator) -> _Learnt:
    prepared = prepare(job, samples, random)
    inputs = prepared.inputs
    job.progress(f"fitting the teacher on {len(samples):,} samples")
    teacher = _teacher(job, samples, prepared, random)
    scales = served_part(inputs, prepared.scales)
    lessons = taught_lessons(samples.moments, prepared, scales, teacher, job.policy, random)
    job.progress("training the network")

    from training.overdue.learning import learn_scores

    weights = learn_scores(lessons, RECIPES[job.preset], len(inputs.layout.features), random)
    return _Learnt(prepared, scales, weights, teacher.boosters[0])


def _teacher(job: Job, samples: Samples, prepared: Prepared, random: np.random.Generator) -> Teacher:
    table, woe = prepared.table(samples), prepared.selection.chosen.woe
    # A weight of evidence flatters the samples that it was counted on, so each takes that of the other borrowers.
    table.static[:, table.static.shape[1] - woe.shape[1] :] = woe
    derived = None
    if job.derived and job.derived.rarer >= DERIVED_LEAD * samples.rarer:
        derived = prepared.table(at_most(job.derived, MOST_DERIVED, random))
    signs = describe(prepared.inputs, prepared.scales)[1]
    return fit_teacher(table, derived, signs, woe.shape[1], job.seed, job.tasks)


def _from_outcomes(job: Job, samples: Samples, random: np.random.Generator) -> _Learnt:
    training, validation = map(samples.take, hold_out(samples.borrowers, samples.labels, VALIDATION, job.seed))
    prepared = prepare(job, training, random)
    encode = Encoding(prepared.inputs, prepared.scales)
    job.progress(f"training the network on {len(training):,} samples")

    from training.overdue.learning import learn_outcomes

    lessons = Lessons(encode(prepared.rows), training.labels.astype(np.float32), paired=False)
    held = encode(prepared.inputs.of(validation.moments))
    weights = learn_outcomes(lessons, held, validation.labels, RECIPES[job.preset], random)
    table = prepared.table(samples)
    stopping = np.isin(samples.borrowers, validation.borrowers)
    booster = fit_booster(table, stopping, np.zeros(table.static.shape[1], np.int64), job.seed)
    return _Learnt(prepared, prepared.scales, weights, [booster])


def _importances(boosters: Sequence[xgboost.Booster], described: list[Input]) -> list[tuple[Input, float]]:
    gains: dict[Input, float] = defaultdict(float)
    for booster in boosters:
        for name, gain in booster.get_score(importance_type="total_gain").items():
            gains[described[int(name[1:])]] += float(np.sum(gain))
    total = sum(gains.values())
    return sorted(((column, gain / total) for column, gain in gains.items()), key=lambda share: -share[1])
