"""What the network is fitted to."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from app.features.sequence import STEPS
from app.history.moments import Moments
from app.history.policy import Policy
from app.kernels import Floats
from app.models.metrics import probability
from app.models.overdue_inputs import Encoded, Encoding, Scales
from training.overdue.gaps import with_gaps
from training.overdue.later import paid_later
from training.overdue.preparation import Prepared, chunks
from training.overdue.teacher import Teacher
from training.threads import side_by_side

PAIRS_A_SAMPLE = 3
PAIRS = (16_000, 60_000)  # the fewest and the most


class Lessons(NamedTuple):
    examples: Encoded
    targets: Floats  # probabilities
    paired: bool  # each odd example is the one before it, with a payment made later


def taught_lessons(
    moments: Moments, prepared: Prepared, served: Scales, teacher: Teacher, policy: Policy, random: np.random.Generator
) -> Lessons:
    """Pairs, and the teacher's scores for them.

    The teacher scores a moment whole and the network sees it with gaps, so for a request that lacks something the
    network learns the mean risk over all that it might have been.
    """
    inputs, count = prepared.inputs, int(np.clip(PAIRS_A_SAMPLE * len(moments), *PAIRS))
    for_teacher, for_network = Encoding(inputs, prepared.scales), Encoding(inputs, served)
    steps = np.zeros((STEPS, 2 * count, len(served.channels)), np.float32)
    static = np.empty((2 * count, for_network(prepared.rows[:1]).static.shape[1]), np.float32)
    lengths, targets = np.empty(2 * count, np.int32), np.empty(2 * count, np.float32)

    def sides() -> Iterator[tuple[slice, Moments, int]]:
        end = 0
        for actual in chunks(moments, np.resize(random.permutation(len(moments)), count)):
            start, end, seed = end, end + 2 * len(actual), int(random.integers(2**32))
            yield slice(start, end, 2), actual, seed
            yield slice(start + 1, end, 2), paid_later(actual, policy, random), seed

    def taught(side: tuple[slice, Moments, int]) -> tuple[slice, Floats, Encoded]:
        part, whole, seed = side
        scores = probability(teacher.log_odds(for_teacher(inputs.of(whole)).static))
        return part, scores, for_network(inputs.of(with_gaps(whole, seed, newcomers=prepared.newcomers)))

    for part, scores, seen in side_by_side(taught, sides()):
        targets[part] = scores
        steps[: len(seen.steps), part], lengths[part], static[part] = seen
    # The teacher's signs miss what a later payment does to amounts, such as leaving them unpaid.
    # And where the history was taken away, no payment is left to be later.
    targets[1::2] = np.where(lengths[::2] > 0, np.maximum(targets[::2], targets[1::2]), targets[::2])
    return Lessons(Encoded(steps, lengths, static), targets, paired=True)
