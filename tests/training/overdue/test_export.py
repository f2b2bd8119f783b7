import numpy as np
import onnx
import pytest

from app.models.overdue_inputs import Encoded
from app.models.overdue_session import Session
from training.overdue.export import WrongExport, check_export, export
from training.overdue.learning import Learner
from training.overdue.lessons import Lessons
from training.overdue.network import Network, initial_weights
from training.overdue.plain import plain_network
from training.overdue.recipes import RECIPES

LENGTHS = np.arange(16, dtype=np.int32)


def examples(padding):
    random = np.random.default_rng(1)
    steps = random.normal(size=(15, len(LENGTHS), 3)).astype(np.float32)
    steps[2, 9] = 0
    steps[np.arange(15)[:, None] >= LENGTHS] = padding
    return Encoded(steps, LENGTHS, random.normal(size=(len(LENGTHS), 5)).astype(np.float32))


@pytest.fixture(scope="module", params=RECIPES)
def weights(request):
    recipe, random = RECIPES[request.param], np.random.default_rng(0)
    lessons = Lessons(examples(0), random.random(len(LENGTHS), np.float32), paired=False)
    learner = Learner(initial_weights(recipe, 3, 5, random), lessons, recipe, random)
    learner.run(20)
    return learner.weights


@pytest.fixture(scope="module")
def exported(weights):
    return export(weights)


def test_onnx_and_tensorflow_equal_plain_numpy_at_every_length(weights, exported):
    steps, _, static = padded = examples(999)
    log_odds, attention = Session(exported).run(padded)
    trained = Network(weights)(*padded).numpy()
    for row, length in enumerate(LENGTHS):
        expected, expected_attention = plain_network(weights, steps[:length, row], static[row])
        assert [log_odds[row], trained[row]] == pytest.approx([expected] * 2, abs=1e-5)
        assert attention[row, :length] == pytest.approx(expected_attention, abs=1e-5)


def test_padding_has_no_effect_and_no_attention(exported):
    log_odds, attention = Session(exported).run(examples(999))
    assert log_odds.tolist() == Session(exported).run(examples(0))[0].tolist()
    assert not attention[np.arange(15) >= LENGTHS[:, None]].any()
    assert attention.sum(axis=1) == pytest.approx([0] + [1] * 15, abs=1e-6)
    assert attention[9, 2] > 0  # a real step of zeros is not padding


def test_the_layers_are_two_fused_nodes_that_know_the_lengths(exported):
    nodes = onnx.load_from_string(exported).graph.node
    assert [node.input[4] for node in nodes if node.op_type == "LSTM"] == ["lengths", "lengths"]
    assert not {"Loop", "Scan", "ReverseSequence"} & {node.op_type for node in nodes}


def test_an_export_that_reads_the_padding_is_refused(weights, exported):
    model = onnx.load_from_string(exported)
    del next(node for node in model.graph.node if node.op_type == "LSTM").input[4]
    with pytest.raises(WrongExport, match="differs from the trained one"):
        check_export(model.SerializeToString(), weights)


def test_the_same_weights_give_the_same_bytes(weights, exported):
    assert export(weights) == exported
