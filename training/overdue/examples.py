"""Samples as raw rows, with copies that lack what a request may lack: its terms, or any history."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.history.moments import Moments
from app.history.records import NO_LOAN
from app.kernels import Floats, Ints
from app.models.overdue_inputs import Inputs
from training.fitting import Samples

BLANKED = 0.08  # of the samples
ENOUGH_NEWCOMERS = 50
_TERMS = ("principal", "due_amount", "due_day", "product", "lender")
_MOMENTS_AT_ONCE = 10_000


class Examples(NamedTuple):
    parts: list[Moments]  # the samples themselves come first
    rows: Floats
    labels: Ints
    borrowers: Ints
    sources: Ints  # the sample that each one is, or is a copy of


def examples_of(samples: Samples, inputs: Inputs, random: np.random.Generator) -> Examples:
    count = len(samples)
    blanked = random.choice(count, int(count * BLANKED) + 1, replace=False)
    parts, sources = [samples.moments, _blanked(samples.moments.take(blanked), random)], [np.arange(count), blanked]
    rows = [rows_of(part, inputs) for part in parts]
    # Where newcomers are too rare to learn from, the best guess for one is what goes with any history at all.
    if np.count_nonzero(rows[0][:, inputs.length_column] == 0) < ENOUGH_NEWCOMERS:
        sources.append(random.choice(count, min(int(count * BLANKED) + 1, 3000), replace=False))
        newcomers = _emptied(samples.moments.take(sources[-1]))
        parts.append(_blanked(newcomers, random, share=0.3))
        rows.append(rows_of(parts[-1], inputs))
    source = np.concatenate(sources)
    return Examples(parts, np.concatenate(rows), samples.labels[source], samples.borrowers[source], source)


def rows_of(moments: Moments, inputs: Inputs) -> Floats:
    return np.concatenate([inputs.of(moments.take(picks)) for picks in chunks(np.arange(len(moments)))])


def chunks(picks: Ints) -> list[Ints]:
    return np.array_split(picks, len(picks) // _MOMENTS_AT_ONCE + 1)


def _blanked(moments: Moments, random: np.random.Generator, share: float = 1.0) -> Moments:
    """Half of those that are blanked lose all their terms, and half lose some."""
    blank = moments.without_terms(random.random(len(moments)) < share)
    partly = random.random(len(moments)) < 0.5
    for field in _TERMS:
        kept = partly & (random.random(len(moments)) < 0.5)
        blank.asked[field][kept] = moments.asked[field][kept]
    return blank


def _emptied(moments: Moments) -> Moments:
    asked = moments.asked.copy()
    asked["loan"], asked["instalment"], asked["days_behind"] = NO_LOAN, -1, 0
    return replace(
        moments,
        asked=asked,
        instalments=moments.instalments[:0],
        instalment_offsets=np.zeros_like(moments.instalment_offsets),
        indicator_numbers=moments.indicator_numbers[:0],
        indicator_words=moments.indicator_words[:0],
    )
