"""Writes the network as ONNX, and checks that the file computes what the weights mean.

tf2onnx turns masked recurrent layers into slow loops, and unmasked ones into graphs that are silently wrong. So it
converts only the attention and the dense layers, and two fused LSTM nodes that know each true length go in front.
"""

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from onnx import TensorProto, helper, numpy_helper

from app.features.sequence import STEPS
from app.kernels import Floats
from app.models.overdue_inputs import Encoded
from app.models.overdue_session import Session
from training.overdue.network import DIRECTIONS, LAYERS, Network, Tensor, Weights
from training.overdue.plain import plain_network

OPSET = 17
IR_VERSION = 8
TOLERANCE = 1e-5


class WrongExport(RuntimeError):
    """A fault of the libraries or of this module, never of the user's rows."""


def export(weights: Weights) -> bytes:
    units, statics = len(weights["attention"]) // 2, len(weights["dense_1.kernel"])
    channels = len(weights["lstm_1.forward.kernel"]) - units
    head = _head(weights, units, statics)
    nodes, constants = list(head.node), list(head.initializer)
    constants.append(numpy_helper.from_array(np.array([0, 0, -1]), "side_by_side"))
    for number, source, result in zip(LAYERS, ("steps", "lower_states"), ("lower_states", "states"), strict=True):
        name = f"lstm_{number}"
        arrays = {f"{name}.{part}": array for part, array in zip("wrb", _fused(weights, name, units), strict=True)}
        constants += [numpy_helper.from_array(array, key) for key, array in arrays.items()]
        nodes += [
            helper.make_node(
                "LSTM", [source, *arrays, "lengths"], [name], direction="bidirectional", hidden_size=units
            ),
            helper.make_node("Transpose", [name], [f"{name}.by_row"], perm=[0, 2, 1, 3]),
            helper.make_node("Reshape", [f"{name}.by_row", "side_by_side"], [result]),
        ]
    inputs = [
        helper.make_tensor_value_info("steps", TensorProto.FLOAT, ["steps", "rows", channels]),
        helper.make_tensor_value_info("lengths", TensorProto.INT32, ["rows"]),
        helper.make_tensor_value_info("static", TensorProto.FLOAT, ["rows", statics]),
    ]
    outputs = [
        helper.make_tensor_value_info(head.output[0].name, TensorProto.FLOAT, ["rows"]),
        helper.make_tensor_value_info(head.output[1].name, TensorProto.FLOAT, ["rows", "steps"]),
    ]
    graph = _in_standard_form(helper.make_graph(nodes, "overdue", inputs, outputs, constants))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    onnx.checker.check_model(model)
    exported: bytes = model.SerializeToString()
    check_export(exported, weights)
    return exported


def check_export(exported: bytes, weights: Weights) -> None:
    """Compare with plain NumPy at every length, with 999 in the padding and a real step that is all zeros."""
    random = np.random.default_rng(0)
    channels = len(weights["lstm_1.forward.kernel"]) - len(weights["attention"]) // 2
    lengths = np.arange(STEPS + 1, dtype=np.int32)
    steps = random.normal(size=(STEPS, len(lengths), channels)).astype(np.float32)
    static = random.normal(size=(len(lengths), len(weights["dense_1.kernel"]))).astype(np.float32)
    steps[1, ::2] = 0
    steps[np.arange(STEPS)[:, None] >= lengths] = 999
    log_odds, attention = Session(exported).run(Encoded(steps, lengths, static))
    for row, length in enumerate(lengths.tolist()):
        expected, expected_attention = plain_network(weights, steps[:length, row], static[row])
        errors = np.abs(attention[row] - np.pad(expected_attention, (0, STEPS - length)))
        error = np.max([*errors, abs(log_odds[row] - expected) / max(1, abs(expected))])
        if not error <= TOLERANCE:
            raise WrongExport(f"The ONNX network differs from the trained one by {error:.1e} on {length} steps.")


def _head(weights: Weights, units: int, statics: int) -> onnx.GraphProto:
    def head(states: Tensor, lengths: Tensor, static: Tensor) -> tuple[Tensor, Tensor]:
        return Network(weights).head(states, lengths, static)

    signature = [
        tf.TensorSpec((None, None, 2 * units), tf.float32, "states"),
        tf.TensorSpec((None,), tf.int32, "lengths"),
        tf.TensorSpec((None, statics), tf.float32, "static"),
    ]
    graph: onnx.GraphProto = tf2onnx.convert.from_function(tf.function(head, autograph=False), signature, OPSET)[
        0
    ].graph
    return graph


def _fused(weights: Weights, name: str, units: int) -> tuple[Floats, Floats, Floats]:
    """ONNX's input weights, recurrent weights and biases, whose gates are input, output, forget, cell."""
    gates = np.arange(4 * units).reshape(4, units)[[0, 3, 1, 2]].ravel()
    kernels = np.stack([weights[f"{name}.{direction}.kernel"][:, gates].T for direction in DIRECTIONS])
    biases = np.stack([weights[f"{name}.{direction}.bias"][gates] for direction in DIRECTIONS])
    return kernels[..., :-units], kernels[..., -units:], np.hstack([biases, np.zeros_like(biases)])


def _in_standard_form(graph: onnx.GraphProto) -> onnx.GraphProto:
    """Ordered and named by the graph's structure alone: tf2onnx's names and order differ from run to run."""
    makers = {name: node for node in graph.node for name in node.output}
    constants = {constant.name: constant for constant in graph.initializer}
    names = {"": ""} | {each.name: each.name for each in graph.input}
    results = dict(zip((each.name for each in graph.output), ("log_odds", "attention"), strict=True))
    nodes, initializers = [], []

    def visit(name: str) -> str:
        if name in constants and name not in names:
            names[name] = f"value_{len(names)}"
            initializers.append(numpy_helper.from_array(numpy_helper.to_array(constants[name]), names[name]))
        elif name not in names:
            maker = makers[name]
            sources = [visit(source) for source in maker.input]
            for output in maker.output:
                names[output] = results.get(output, f"value_{len(names)}")
            nodes.append(helper.make_node(maker.op_type, sources, [names[output] for output in maker.output]))
            nodes[-1].attribute.extend(sorted(maker.attribute, key=lambda attribute: attribute.name))
        return names[name]

    outputs = [helper.make_value_info(visit(each.name), each.type) for each in graph.output]
    return helper.make_graph(nodes, graph.name, graph.input, outputs, initializers)
