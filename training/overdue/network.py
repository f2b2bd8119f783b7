"""The AD-BiLSTM in TensorFlow: two bidirectional LSTM layers with attention, beside dense layers for static inputs."""

from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
import tensorflow as tf

from app.kernels import Floats
from training.overdue.recipes import Recipe

Tensor = Any
Weights = dict[str, Floats]
Dropout = Callable[[Tensor], Tensor]

LAYERS = (1, 2)
DIRECTIONS = ("forward", "backward")


def initial_weights(recipe: Recipe, channels: int, statics: int, random: np.random.Generator) -> Weights:
    """An LSTM's kernel has a row for each input, then for each state; its gates are input, forget, cell, output."""
    units, weights = recipe.units, {}

    def layer(name: str, inputs: int, outputs: int, gain: float = 1.0) -> None:
        limit = gain * np.sqrt(6 / (inputs + outputs))
        weights[f"{name}.kernel"] = random.uniform(-limit, limit, (inputs, outputs))
        weights[f"{name}.bias"] = np.zeros(outputs)

    for number, inputs in zip(LAYERS, (channels, 2 * units), strict=True):
        for direction in DIRECTIONS:
            layer(f"lstm_{number}.{direction}", inputs + units, 4 * units)
            weights[f"lstm_{number}.{direction}.bias"][units : 2 * units] = recipe.forget_bias
    weights["attention"] = random.normal(0, recipe.attention_gain / np.sqrt(2 * units), (2 * units, 1))
    layer("dense_1", statics, recipe.dense[0], 0.3)
    layer("dense_2", *recipe.dense)
    joined = 2 * units + recipe.dense[1]
    if recipe.joint:
        layer("joint", joined, recipe.joint)
    layer("output", joined + recipe.joint, 1, 0.3)
    return {name: value.astype(np.float32) for name, value in weights.items()}


class Network:
    """Steps are time-major, oldest first and padded at the end."""

    def __init__(self, weights: Mapping[str, Tensor], dropout: Dropout = lambda values: values) -> None:
        self.weights, self.dropout = weights, dropout

    def __call__(self, steps: Tensor, lengths: Tensor, static: Tensor) -> Tensor:
        return self.head(self.states(steps, lengths), lengths, static)[0]

    def states(self, steps: Tensor, lengths: Tensor) -> Tensor:
        """Each direction meets the padding only after the last real step, so padding changes no state that is used."""
        reverse = _reversal(tf.shape(steps)[0], lengths)
        for number in LAYERS:
            forward = self.lstm(f"lstm_{number}.forward", steps)
            backward = self.lstm(f"lstm_{number}.backward", reverse(steps))
            steps = self.dropout(tf.concat([forward, reverse(backward)], 2))
        return steps

    def lstm(self, name: str, steps: Tensor) -> Tensor:
        # The fused operation traces in milliseconds and trains several times faster than Keras's loop.
        kernel, bias = self.weights[f"{name}.kernel"], self.weights[f"{name}.bias"]
        shape, units = tf.shape(steps, tf.int64), bias.shape[0] // 4
        start, no_peephole = tf.zeros((shape[1], units)), tf.zeros(units)
        return tf.raw_ops.BlockLSTMV2(
            seq_len_max=shape[0],
            x=steps,
            cs_prev=start,
            h_prev=start,
            w=kernel,
            wci=no_peephole,
            wcf=no_peephole,
            wco=no_peephole,
            b=bias,
        ).h

    def head(self, states: Tensor, lengths: Tensor, static: Tensor) -> tuple[Tensor, Tensor]:
        """The log-odds, and the attention with a row for each sample."""
        attended, attention = self.attend(tf.transpose(states, (1, 0, 2)), lengths)
        dense = tf.nn.relu(self.layer("dense_2", tf.nn.relu(self.layer("dense_1", static))))
        joined = tf.concat([attended, dense], 1)
        if "joint.kernel" in self.weights:
            joined = tf.concat([joined, tf.nn.relu(self.layer("joint", joined))], 1)
        return tf.squeeze(self.layer("output", joined), 1), attention

    def attend(self, states: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        real = tf.cast(tf.range(tf.shape(states)[1]) < tf.expand_dims(lengths, 1), tf.float32)
        scores = tf.squeeze(tf.matmul(tf.tanh(states), self.weights["attention"]), 2)
        # The second mask leaves an empty history with no weight at all.
        attention = tf.nn.softmax(scores + (real - 1) * 1e9) * real
        return tf.tanh(tf.reduce_sum(states * tf.expand_dims(attention, 2), 1)), attention

    def layer(self, name: str, values: Tensor) -> Tensor:
        return tf.matmul(values, self.weights[f"{name}.kernel"]) + self.weights[f"{name}.bias"]


def _reversal(count: Tensor, lengths: Tensor) -> Callable[[Tensor], Tensor]:
    """Reverses each history and leaves its padding. It moves whole steps, where `tf.reverse_sequence` moves numbers."""
    step, rows = tf.range(count)[:, None], tf.size(lengths)
    sources = tf.where(step < lengths, lengths - 1 - step, step) * rows + tf.range(rows)

    def reverse(steps: Tensor) -> Tensor:
        return tf.gather(tf.reshape(steps, (-1, steps.shape[2])), sources)

    # A reversal undoes itself, so it is its own gradient.
    return cast(Callable[[Tensor], Tensor], tf.custom_gradient(lambda steps: (reverse(steps), reverse)))
