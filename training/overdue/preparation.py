"""From samples to the network's inputs: derivation, selection and scaling."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from app.features.context import Context
from app.features.cube import learn_axes
from app.features.sequence import Window
from app.history.moments import Moments
from app.kernels import Floats, Ints
from app.models.overdue_inputs import Encoding, Inputs, Layout, Scales
from training.fitting import Job, Samples
from training.overdue.gaps import with_gaps
from training.overdue.members import Table
from training.overdue.recipes import RECIPES
from training.overdue.scaling import learn_scales
from training.selection import Selection, select
from training.threads import side_by_side

ENOUGH_NEWCOMERS = 50
_MOMENTS_AT_ONCE = 5_000


class Prepared(NamedTuple):
    selection: Selection
    inputs: Inputs
    scales: Scales
    rows: Floats  # one for each sample, some with gaps
    newcomers: bool  # samples without a history are too few to learn from, so some must be made

    def table(self, samples: Samples) -> Table:
        encode = Encoding(self.inputs, self.scales)
        parts = side_by_side(lambda moments: encode(self.inputs.of(moments)).static, chunks(samples.moments))
        return Table(np.concatenate(list(parts)), samples.labels, samples.borrowers)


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
    steps = np.diff(np.searchsorted(np.flatnonzero(moments.instalments["step"]), moments.instalment_offsets))
    newcomers = int(np.count_nonzero(steps == 0)) < ENOUGH_NEWCOMERS
    gapped = (with_gaps(part, int(random.integers(2**32)), newcomers=newcomers) for part in chunks(moments))
    rows = np.concatenate(list(side_by_side(inputs.of, gapped)))
    return Prepared(selection, inputs, learn_scales(inputs, rows, flags_only=recipe.flags_only), rows, newcomers)


def chunks(moments: Moments, picks: Ints | None = None) -> Iterator[Moments]:
    picks = np.arange(len(moments)) if picks is None else picks
    return map(moments.take, np.array_split(picks, len(picks) // _MOMENTS_AT_ONCE + 1))


def at_most(samples: Samples, most: int, random: np.random.Generator) -> Samples:
    return samples if len(samples) <= most else samples.take(np.sort(random.choice(len(samples), most, replace=False)))
