"""The examples that the network learns from."""


import numpy as np

from app.features.sequence import STEPS
from app.features.topics import Topic
from app.history.moments import Moments
from app.history.policy import Policy
from app.kernels import Floats, Ints
from app.models.metrics import probability
from app.models.overdue_inputs import Encoded, Encoding, Inputs
from training.fitting import Samples
from training.overdue.later import paid_later
from training.overdue.learning import Lessons
from training.overdue.teacher import Teacher

BLANKED = 0.08
SWAPPED = 0.5
_ROWS_AT_ONCE = 10_000
_TERMS = ("principal", "due_amount", "due_day", "product", "lender")


def with_blanks(samples: Samples, random: np.random.Generator) -> tuple[Samples, Ints]:
    """The samples, then copies of a few that leave out all or some of their terms; and the source of each."""
    count = len(samples)
    sources = np.concatenate([np.arange(count), np.sort(random.choice(count, int(count * BLANKED) + 1, replace=False))])
    extended = samples.take(sources)
    return Samples(_blanked(extended.moments, np.arange(len(sources)) >= count, random), extended.labels), sources


def _blanked(moments: Moments, chosen: Floats, random: np.random.Generator) -> Moments:
    blank = moments.without_terms(chosen)
    partly = chosen & (random.random(len(chosen)) < 0.5)
    for field in _TERMS:
        kept = partly & (random.random(len(chosen)) < 0.5)
        blank.asked[field][kept] = moments.asked[field][kept]
    return blank


def taught_lessons(
    samples: Samples,
    inputs: Inputs,
    encode: Encoding,
    teacher: Teacher,
    taught: float,
    pairs: int,
    policy: Policy,
    random: np.random.Generator,
) -> Lessons:
    """Each sample once as it is, then variations of them that only the teacher can score."""
    count = len(samples)
    sources = np.concatenate([np.arange(count), random.integers(count, size=max(pairs - count, 0))])
    background = [at for at, column in enumerate(inputs.columns) if column.topic is Topic.BACKGROUND]
    terms = [at for at, column in enumerate(inputs.columns) if column.topic is Topic.TERMS]
    examples, targets = None, np.empty(2 * len(sources), np.float32)
    for start in range(0, len(sources), _ROWS_AT_ONCE):
        picks = sources[start : start + _ROWS_AT_ONCE]
        varied = np.arange(start, start + len(picks)) >= count
        moments = samples.moments.take(picks)
        moved = paid_later(moments, policy, random)
        rows = np.stack([inputs.of(moments), inputs.of(moved)], axis=1)
        for columns in (background, terms):
            swapped = np.flatnonzero(varied & (random.random(len(picks)) < SWAPPED))
            rows[np.ix_(swapped, [0, 1], columns)] = rows[
                np.ix_(random.integers(len(picks), size=len(swapped)), [0], columns)
            ]
        steps, lengths, static = encode(rows.reshape(2 * len(picks), -1))
        soft = probability(np.maximum.accumulate(teacher.log_odds(static).reshape(-1, 2), axis=1))
        share = np.where(varied, 0, min(1, (1 - taught) * len(sources) / count))
        soft += (share * (samples.labels[picks] - soft[:, 0]))[:, None]
        if examples is None:
            shapes = (STEPS, len(targets), steps.shape[2]), (len(targets), static.shape[1])
            examples = Encoded(
                np.zeros(shapes[0], np.float32), np.empty(len(targets), np.int32), np.empty(shapes[1], np.float32)
            )
        part = slice(2 * start, 2 * (start + len(picks)))
        examples.steps[: len(steps), part], examples.lengths[part], examples.static[part] = steps, lengths, static
        targets[part] = soft.ravel()
    assert examples is not None
    return Lessons(examples, targets, paired=True)
