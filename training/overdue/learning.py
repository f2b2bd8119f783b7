"""Fits the network's weights with Adam."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import tensorflow as tf

from app.kernels import Floats, Ints
from app.models.metrics import log_loss
from app.models.overdue_inputs import Encoded
from training.calibration import calibrate
from training.overdue.lessons import Lessons
from training.overdue.network import DIRECTIONS, Network, Tensor, Weights, initial_weights
from training.overdue.recipes import Recipe

BATCH = 128
EPOCHS = 20  # on outcomes
PASSES = 6  # over a teacher's scores
UPDATES = (800, 3000)  # the fewest and the most in all those passes
STEP_BUDGET = 18_000  # the most updates times the mean length of a window, which is what they cost
SEQUENCE_FIRST = 0.6  # the share of those updates in which the selected features are hidden
ORDER_PENALTY = 0.7  # for each unit of log-odds by which a later payment lowers a score
_WARM_UP = 30
_ROWS_AT_ONCE = 2048

# Each operation has one thread and so sums in one order: a seed gives the same weights on any number of cores. A
# layer's two directions run side by side. A program that has already started TensorFlow keeps its own setting.
with suppress(RuntimeError):
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(len(DIRECTIONS))


def learn_scores(lessons: Lessons, recipe: Recipe, selected: int, random: np.random.Generator) -> Weights:
    """Learn a teacher's scores. The last `selected` static numbers join late, to add only what the steps lack."""
    weights = _starting_weights(lessons, recipe, random)
    shown = len(weights["dense_1.kernel"]) - selected
    weights["dense_1.kernel"][shown:] = 0
    affordable = STEP_BUDGET / max(lessons.examples.lengths.mean(), 1)
    updates = np.clip(min(PASSES * len(lessons.targets) / (2 * BATCH), affordable), *UPDATES)
    learner = Learner(weights, lessons, recipe, random)
    learner.run(int(updates * SEQUENCE_FIRST), shown)
    learner.run(int(updates * (1 - SEQUENCE_FIRST)))
    return learner.weights


def learn_outcomes(
    lessons: Lessons,
    validation: Encoded,
    labels: Ints,
    recipe: Recipe,
    random: np.random.Generator,
    network: type[Network] = Network,
) -> Weights:
    """The weights of the epoch that does best on the validation samples, calibrated on them."""
    learner = Learner(_starting_weights(lessons, recipe, random), lessons, recipe, random, network)
    epochs = []
    for _ in range(EPOCHS):
        learner.run(math.ceil(len(lessons.targets) / BATCH))
        weights = learner.weights
        raw = log_odds_of(network(weights), validation)
        line = calibrate(raw, labels)
        weights["output.kernel"] *= line.slope
        weights["output.bias"] = line.apply(weights["output.bias"])
        epochs.append((log_loss(labels, line.apply(raw)), weights))
    return min(epochs, key=lambda epoch: epoch[0])[1]


def log_odds_of(network: Network, examples: Encoded) -> Floats:
    steps, lengths, static = examples
    parts = (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(lengths), _ROWS_AT_ONCE))
    return np.concatenate([network(steps[:, part], lengths[part], static[part]).numpy() for part in parts])


def _starting_weights(lessons: Lessons, recipe: Recipe, random: np.random.Generator) -> Weights:
    weights = initial_weights(recipe, lessons.examples.steps.shape[2], lessons.examples.static.shape[1], random)
    weights["output.bias"][:] = np.log(lessons.targets.sum() / (1 - lessons.targets).sum())
    return weights


class Learner:
    """All weights are one variable, so that an update is one operation and the graph is quick to trace."""

    def __init__(
        self,
        weights: Weights,
        lessons: Lessons,
        recipe: Recipe,
        random: np.random.Generator,
        network: type[Network] = Network,
    ) -> None:
        self._lessons, self._recipe, self._network = lessons, recipe, network
        self._shapes = {name: value.shape for name, value in weights.items()}
        self._gains = dict.fromkeys(weights, 1.0) | {"attention": recipe.attention_gain}
        self._flat = tf.Variable(np.concatenate([weights[name].ravel() / gain for name, gain in self._gains.items()]))
        self._moments = [tf.Variable(tf.zeros_like(self._flat)) for _ in range(2)]
        self._seeds = random.integers(2**31, size=8).tolist()
        self._batches, self._count = _batches(lessons, random), 0
        signature = [
            tf.TensorSpec((None, None, lessons.examples.steps.shape[2])),
            tf.TensorSpec((None,), tf.int32),
            tf.TensorSpec((None, lessons.examples.static.shape[1])),
            tf.TensorSpec((None,)),
            tf.TensorSpec(()),
            tf.TensorSpec((), tf.int32),
        ]
        self._step = tf.function(self._update, autograph=False).get_concrete_function(*signature)

    @property
    def weights(self) -> Weights:
        return {name: np.array(value) for name, value in self._named(self._flat).items()}

    def run(self, updates: int, shown: int | None = None) -> None:
        """With `shown`, the static numbers after that many are hidden."""
        (steps, lengths, static), targets, _ = self._lessons
        for done, picks in zip(range(updates), self._batches, strict=False):
            rate = self._recipe.learning_rate
            if self._recipe.annealed:
                rate *= min((done + 1) / _WARM_UP, 1) * (1 + math.cos(math.pi * done / updates)) / 2
            numbers = static.take(picks, axis=0)
            if shown is not None:
                numbers[:, shown:] = 0
            self._count += 1
            batch = steps[: max(lengths[picks].max(), 1)].take(picks, axis=1), lengths[picks], numbers, targets[picks]
            self._step(*map(tf.constant, (*batch, np.float32(rate), np.int32(self._count))))

    def _named(self, flat: Tensor) -> dict[str, Tensor]:
        parts = zip(self._shapes, tf.split(flat, [math.prod(shape) for shape in self._shapes.values()]), strict=True)
        return {name: tf.reshape(part, self._shapes[name]) * self._gains[name] for name, part in parts}

    def _update(
        self, steps: Tensor, lengths: Tensor, static: Tensor, targets: Tensor, rate: Tensor, count: Tensor
    ) -> None:
        seeds = iter(self._seeds)

        def dropout(values: Tensor) -> Tensor:
            return tf.nn.experimental.stateless_dropout(values, self._recipe.dropout, tf.stack([next(seeds), count]))

        flat = self._flat.read_value()
        log_odds = self._network(self._named(flat), dropout)(steps, lengths, static)
        loss = tf.reduce_mean(tf.nn.softplus(log_odds) - targets * log_odds)
        if self._lessons.paired:
            actual, later = tf.unstack(tf.reshape(log_odds, (-1, 2)), axis=1)
            loss += ORDER_PENALTY * tf.reduce_mean(tf.nn.relu(actual - later))
        tf.raw_ops.ResourceApplyAdam(
            var=self._flat.handle,
            m=self._moments[0].handle,
            v=self._moments[1].handle,
            beta1_power=0.9 ** tf.cast(count, tf.float32),
            beta2_power=0.999 ** tf.cast(count, tf.float32),
            lr=rate,
            beta1=0.9,
            beta2=0.999,
            epsilon=1e-7,
            grad=tf.gradients(loss, flat)[0],
        )


def _batches(lessons: Lessons, random: np.random.Generator) -> Iterator[Ints]:
    """A batch costs as many steps as its longest history, so like lengths go together."""
    together = 2 if lessons.paired else 1
    while True:
        firsts = together * random.permutation(len(lessons.targets) // together)
        for pool in np.array_split(firsts, max(len(firsts) // (4 * BATCH), 1)):
            by_length = pool[np.argsort(lessons.examples.lengths[pool], kind="stable")]
            batches = np.array_split(by_length, max(len(pool) // BATCH, 1))
            for batch in random.permutation(len(batches)):
                yield (batches[batch][:, None] + np.arange(together)).ravel()
