"""What can be worked out while importing leaves no layer behind."""

from tests.importer.harness import check


def test_shape_arithmetic_folds_with_dynamic_sizes():
    text = """g (float[B,S,6] x) => (float[B,S,2,3] y) <int64[1] a = {0}, int64[1] b = {2}, int64[2] heads = {2, -1}> {
        s = Shape(x) lead = Slice(s, a, b) target = Concat <axis = 0> (lead, heads) y = Reshape(x, target) }"""
    imported = check(text, build=True)
    assert imported.layers == {"SHUFFLE": 1}
    assert tuple(imported.network.get_output(0).shape) == (-1, -1, 2, 3)


def test_constant_subgraphs_fold():
    text = """g (float[3,2] x) => (float[3,2] y) <float[2,3] w = {1,2,3,4,5,6}> {
        t = Transpose(w) r = Sqrt(t) s = Add(r, t) y = Mul(x, s) }"""
    assert check(text).layers == {"CONSTANT": 1, "ELEMENTWISE": 1}


def test_transposes_that_cancel_vanish():
    text = """g (float[N,3,4] x) => (float[N,3,4] y) {
        a = Transpose <perm = [1,2,0]> (x) b = Transpose <perm = [2,0,1]> (a) y = Relu(b) }"""
    assert check(text).layers == {"ACTIVATION": 1}


def test_a_product_reads_a_transposed_operand_in_place():
    text = "g (float[N,3,4] x) => (float[N,3,3] y) { t = Transpose <perm = [0,2,1]> (x) y = MatMul(x, t) }"
    assert check(text, build=True).layers == {"MATRIX_MULTIPLY": 1}


def test_a_repeated_constant_is_stored_once():
    text = """g (float[100,100] x) => (float[100,100] y) <int64[2] s = {100, 100}> {
        c = ConstantOfShape <value = float[1] {3}> (s) y = Add(x, c) }"""
    assert tuple(check(text, build=True).network.get_layer(0).get_output(0).shape) == (1, 1)
