"""What the network is fitted to."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from app.features.sequence import STEPS
from app.history.policy import Policy
from app.kernels import Floats, Ints
from app.models.metrics import probability
from app.models.overdue_inputs import Encoded, Encoding, Inputs
from training.overdue.examples import Examples, chunks
from training.overdue.later import paid_later

PAIRS = (20_000, 80_000)  # the fewest and the most


class Lessons(NamedTuple):
    examples: Encoded
    targets: Floats  # probabilities
    paired: bool  # each odd example is the one before it, with a payment made later


def taught_lessons(
    examples: Examples,
    inputs: Inputs,
    encode: Encoding,
    teacher: Callable[[Floats], Floats],
    served: Ints,
    policy: Policy,
    random: np.random.Generator,
) -> Lessons:
    """Pairs and the teacher's scores for them. The network gets the `served` ones of the teacher's static numbers."""
    count = len(examples.rows)
    picks = np.sort(np.resize(random.permutation(count), np.clip(3 * count, *PAIRS)))
    steps = np.zeros((STEPS, 2 * len(picks), encode(examples.rows[:1]).steps.shape[2]), np.float32)
    lengths, targets = np.empty(2 * len(picks), np.int32), np.empty(2 * len(picks), np.float32)
    static = np.empty((2 * len(picks), len(served)), np.float32)
    end = 0
    for rows in _pairs(examples, picks, inputs, policy, random):
        part, encoded = slice(end, end := end + len(rows)), encode(rows)
        steps[: len(encoded.steps), part], lengths[part] = encoded.steps, encoded.lengths
        static[part] = encoded.static[:, served]
        # The teacher's constraints miss what a later payment does to amounts, such as leaving them unpaid.
        targets[part] = probability(np.maximum.accumulate(teacher(encoded.static).reshape(-1, 2), axis=1)).ravel()
    return Lessons(Encoded(steps, lengths, static), targets, paired=True)


def _pairs(
    examples: Examples, picks: Ints, inputs: Inputs, policy: Policy, random: np.random.Generator
) -> Iterator[Floats]:
    first = 0
    for moments in examples.parts:
        for chunk in chunks(picks[(picks >= first) & (picks < first + len(moments))]):
            later = inputs.of(paid_later(moments.take(chunk - first), policy, random))
            yield np.stack([examples.rows[chunk], later], axis=1).reshape(-1, later.shape[1])
        first += len(moments)
