"""Fits the network's weights with Adam."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from app.kernels import Floats, Ints
from app.models.overdue_inputs import Encoded
from training.overdue.network import Network, Tensor, Weights
from training.overdue.recipes import Recipe

ORDER_PENALTY = 1.0  # for each unit of log-odds by which a later payment lowers a score
DECAY = 0.02

# One thread sums in one order, so a seed gives the same weights on any number of cores. At these sizes it is also
# the fastest. A program that has already started TensorFlow keeps its own setting.
with suppress(RuntimeError):
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)


class Lessons(NamedTuple):
    """Examples and their targets. With `paired`, each odd example is the one before it with a payment made later."""

    examples: Encoded
    targets: Floats  # probabilities
    paired: bool


def learn(
    weights: Weights,
    lessons: Lessons,
    recipe: Recipe,
    updates: int,
    random: np.random.Generator,
    network: Callable[..., Network] = Network,
) -> Iterator[Weights]:
    """The weights after each of the recipe's epochs, which share the updates equally."""
    ends = np.cumsum([value.size for value in weights.values()])
    flat = tf.Variable(np.concatenate([value.ravel() for value in weights.values()]))
    first_moment, second_moment = tf.Variable(tf.zeros_like(flat)), tf.Variable(tf.zeros_like(flat))

    def update(steps: Tensor, lengths: Tensor, static: Tensor, targets: Tensor, rate: Tensor, count: Tensor) -> None:
        seeds = iter(random.integers(2**31, size=8).tolist())

        def dropout(values: Tensor) -> Tensor:
            return tf.nn.experimental.stateless_dropout(values, recipe.dropout, tf.stack([next(seeds), count]))

        parts = tf.split(flat, np.diff(ends, prepend=0))
        named = {name: tf.reshape(part, weights[name].shape) for name, part in zip(weights, parts, strict=True)}
        log_odds = (network(named, dropout) if recipe.dropout else network(named))(steps, lengths, static)
        loss = tf.reduce_mean(tf.nn.softplus(log_odds) - targets * log_odds)
        if lessons.paired:
            actual, later = tf.unstack(tf.reshape(log_odds, (-1, 2)), axis=1)
            loss += ORDER_PENALTY * tf.reduce_mean(tf.nn.relu(actual - later))
        slopes = tf.concat(tf.gradients(loss, parts, unconnected_gradients="zero"), 0)
        time = tf.cast(count + 1, tf.float32)
        if recipe.annealed:
            flat.assign(flat * (1 - rate * DECAY))
        tf.raw_ops.ResourceApplyAdam(
            var=flat.handle,
            m=first_moment.handle,
            v=second_moment.handle,
            beta1_power=0.9**time,
            beta2_power=0.999**time,
            lr=rate,
            beta1=0.9,
            beta2=0.999,
            epsilon=1e-7,
            grad=slopes,
        )

    steps, lengths, static = lessons.examples
    signature = [
        tf.TensorSpec((None, None, steps.shape[2])),
        tf.TensorSpec((None,), tf.int32),
        tf.TensorSpec((None, static.shape[1])),
        tf.TensorSpec((None,)),
        tf.TensorSpec(()),
        tf.TensorSpec((), tf.int32),
    ]
    step = tf.function(update, autograph=False).get_concrete_function(*signature)
    batches = _batches(lessons, recipe.batch, random)
    for epoch in np.array_split(np.arange(updates, dtype=np.int32), recipe.epochs):
        for count, picks in zip(epoch, batches, strict=False):
            rate = recipe.learning_rate
            if recipe.annealed:
                rate *= min((count + 1) / 30, 1) * (1 + math.cos(math.pi * count / updates)) / 2
            longest = max(lengths[picks].max(), 1)
            batch = (
                steps[:longest, picks],
                lengths[picks],
                static[picks],
                lessons.targets[picks],
                np.float32(rate),
                count,
            )
            step(*map(tf.constant, batch))
        parts = np.split(flat.numpy(), ends[:-1])
        yield {name: part.reshape(weights[name].shape) for name, part in zip(weights, parts, strict=True)}


def _batches(lessons: Lessons, size: int, random: np.random.Generator) -> Iterator[Ints]:
    together = 2 if lessons.paired else 1
    while True:
        firsts = together * random.permutation(len(lessons.targets) // together)
        for part in np.array_split(firsts, max(len(firsts) // size, 1)):
            yield (part[:, None] + np.arange(together)).ravel()
