"""From samples to the network's inputs: derivation, selection and scaling."""

from typing import NamedTuple

import numpy as np

from app.features.context import Context
from app.features.cube import learn_axes
from app.features.sequence import Window
from app.kernels import Floats
from app.models.overdue_inputs import Encoding, Inputs, Layout, Scales
from training.fitting import Job, Samples
from training.overdue.examples import Examples, chunks, examples_of
from training.overdue.members import Table
from training.overdue.recipes import RECIPES
from training.overdue.scaling import learn_scales
from training.selection import Selection, select


class Prepared(NamedTuple):
    selection: Selection
    inputs: Inputs
    scales: Scales
    examples: Examples

    def table(self, examples: Examples) -> Table:
        encode = Encoding(self.inputs, self.scales)
        parts: list[Floats] = [encode(examples.rows[picks]).static for picks in chunks(np.arange(len(examples.rows)))]
        return Table(np.concatenate(parts), examples.labels, examples.borrowers)


def prepare(job: Job, samples: Samples, random: np.random.Generator) -> Prepared:
    recipe, moments = RECIPES[job.preset], samples.moments
    axes = learn_axes(moments, job.policy, job.words, job.preset)
    job.progress(f"selecting {job.features} of {axes.size:,} derived features")
    chain = recipe.selection._replace(size=job.features, shortlist=job.features)
    selection = select(moments, samples.labels, axes, recipe=chain, seed=job.seed, tasks=job.tasks)
    layout = Layout(
        context=Context.learn(moments, job.policy, job.words).to_dict(),
        axes=axes,
        features=selection.chosen.features,
        bins=selection.chosen.bins,
        window=Window.learn(moments, job.policy, job.words).to_dict(),
    )
    inputs = Inputs(layout)
    examples = examples_of(samples, inputs, random)
    return Prepared(selection, inputs, learn_scales(inputs, examples.rows, flags_only=recipe.flags_only), examples)


def at_most(samples: Samples, most: int, random: np.random.Generator) -> Samples:
    return samples if len(samples) <= most else samples.take(np.sort(random.choice(len(samples), most, replace=False)))
