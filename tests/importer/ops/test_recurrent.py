import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.importer.harness import check, check_node, node_model, onnxruntime_outputs, random_array, refusal

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
ROLES = {"RNN": 1, "GRU": 2, "LSTM": 3}
PARAMETERS = {"Tanh": 0, "Sigmoid": 0, "Relu": 0, "Softsign": 0, "Softplus": 0, "LeakyRelu": 1, "Elu": 1}
PARAMETERS |= {"ThresholdedRelu": 1, "Affine": 2, "ScaledTanh": 2, "HardSigmoid": 2}


def layer(op, direction="bidirectional", steps=4, batch=3, size=2, lengths=(4, 1, 2), without=()):
    """Every input of a recurrent operator but those left out, and the rest of its node."""
    ways, width = 1 + (direction == "bidirectional"), GATES[op] * size
    shapes = [
        (steps, batch, 5),
        (ways, width, 5),
        (ways, width, size),
        (ways, 2 * width),
        (batch,),
        (ways, batch, size),
    ]
    shapes += [(ways, batch, size), (ways, 3 * size)] * (op == "LSTM")
    inputs = [random_array(shape, seed=seed) / 2 for seed, shape in enumerate(shapes)]
    inputs[4] = np.array(lengths, np.int32)
    node = {"outputs": 2 + (op == "LSTM"), "direction": direction, "hidden_size": size}
    return [None if index in without else x for index, x in enumerate(inputs)], node


@st.composite
def layers(draw):
    op, direction = draw(st.sampled_from(list(GATES))), draw(st.sampled_from(["forward", "reverse", "bidirectional"]))
    steps, batch, size = (draw(st.integers(1, 4)) for _ in range(3))
    lengths = [steps, *(draw(st.integers(0, steps)) for _ in range(batch - 1))]
    inputs, node = layer(op, direction, steps, batch, size, lengths, draw(st.sets(st.integers(3, 7))))
    node |= {"clip": draw(st.sampled_from([None, 0.4])), "opset": draw(st.sampled_from([7, 14, 22]))}
    node |= {
        "constant": draw(st.sampled_from([(), (1, 2, 3, 7)])),
        "dynamic": draw(st.sampled_from([(), {0: (0, 1)}, True])),
    }
    if op != "RNN":
        node["input_forget" if op == "LSTM" else "linear_before_reset"] = draw(st.integers(0, 1))
    if draw(st.booleans()):
        # ONNX Runtime's RNN wants an alpha and a beta for every activation, whether it takes them or not.
        pool = [name for name, count in PARAMETERS.items() if op != "RNN" or count in (0, 2)]
        names = [draw(st.sampled_from(pool)) for _ in range(ROLES[op] * len(inputs[1]))]
        names = sorted(names, key=PARAMETERS.get, reverse=True) if op == "RNN" else names
        values = [0.3 + 0.1 * index for index in range(len(names))]
        node |= {"activations": names, "activation_alpha": values, "activation_beta": values[::-1]}
    return op, inputs, node


@given(layers())
def test_against_onnxruntime(drawn):
    op, inputs, node = drawn
    check_node(op, inputs, atol=1e-4, **node)


@pytest.mark.long("operators")
@settings(max_examples=40)
@given(layers())
def test_every_form_builds(drawn):
    op, inputs, node = drawn
    check_node(op, inputs, atol=1e-4, build=True, **node)


@pytest.mark.parametrize("op", GATES)
def test_batch_first_with_dynamic_shapes(op):
    inputs, node = layer(op)
    y, *state = onnxruntime_outputs(*node_model(op, inputs, **node)).values()
    inputs = [x.swapaxes(0, 1) if index in (0, 5, 6) else x for index, x in enumerate(inputs)]
    expected = [y.transpose(2, 0, 1, 3), *(x.swapaxes(0, 1) for x in state)]
    dynamic = {0: (0, 1), 4: (0,), 5: (0,), 6: (0,)}
    check_node(op, inputs, expected=expected, layout=1, dynamic=dynamic, constant=(1, 2, 3), build=True, **node)


@pytest.mark.parametrize("op", GATES)
def test_opset_1(op):
    inputs, node = layer(op)
    expected = onnxruntime_outputs(*node_model(op, inputs, **node))
    check_node(op, inputs, expected=expected, opset=1, output_sequence=1, **node)


def test_both_directions_share_one_loop_and_one_projection():
    inputs, node = layer("LSTM", without=(4, 5, 6, 7))
    imported = check_node(
        "LSTM", inputs, constant=(1, 2, 3), dynamic=[0], precision="fp16", atol=5e-3, build=True, **node
    )
    assert (imported.layers["TRIP_LIMIT"], imported.layers["MATRIX_MULTIPLY"]) == (1, 2)


def test_steps_that_nothing_reads_are_not_collected():
    text = """m (float[T,1,2] x, float[1,3,2] w, float[1,3,3] r) => (float[1,1,3] h) {
        y, h = RNN <hidden_size = 3> (x, w, r) }"""
    assert check(text, build=True).layers["LOOP_OUTPUT"] == 1


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"hidden_size": 3}, "weights"),
        ({"direction": "forward"}, "weights"),
        ({"activations": ["Tanh"]}, "needs 4"),
        ({"activations": ["Gelu"] * 4}, "Gelu"),
    ],
)
def test_malformed_layers(wrong, cause):
    inputs, node = layer("GRU")
    (error,) = refusal(node_model("GRU", inputs, **node | wrong)[0])
    assert cause in error.message
