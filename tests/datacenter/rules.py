"""What each release of the datacenter build allows a network, as NVIDIA documents it. RTX's builder allows more.

A source is a class or an enum: in `NvInfer.h` of release 10, or in the docstrings of the bindings of 10.8.
"""

from collections.abc import Callable
from dataclasses import dataclass

from trtfarm.importer.evaluator.graph import Graph

FLOATS, INDEXES = {"FLOAT", "HALF", "BF16"}, {"INT32", "INT64"}
NUMBERS = FLOATS | INDEXES | {"INT8"}
QUANTIZED = {"INT8", "FP8", "INT4", "FP4"}
QDQ = "QUANTIZE DEQUANTIZE"


class Layer:
    """What the rules ask about. Types are names, and an input that is left out is None."""

    def __init__(self, node, graph):
        self.graph, self.node, self.native = graph, node, node.layer
        tensors = [node.layer.get_input(index) for index in range(node.layer.num_inputs)]
        self.types = [tensor and tensor.dtype.name for tensor in tensors]
        self.shapes = [tensor and tuple(tensor.shape) for tensor in tensors]
        self.result = node.layer.get_output(0).dtype.name if node.outputs else None
        self.op = node.layer.op.name if node.type in ("ELEMENTWISE", "UNARY") else None

    def takes(self, allowed):
        return set(self.types) <= allowed

    def is_constant(self, index):
        """Whether no input of the network lies behind this input of the layer."""
        pending = [self.node.inputs[index]]
        while pending:
            if (producer := self.graph.producers.get(pending.pop())) is None:
                return False
            pending += filter(None, producer.inputs)
        return True

    @property
    def floats_and_levels(self):
        return (self.types[0], self.result) if self.node.type == "QUANTIZE" else (self.result, self.types[0])


@dataclass(frozen=True)
class Rule:
    layers: str
    says: str
    source: str
    holds: Callable[[Layer], bool]
    until: tuple = (99,)  # The last release that has it.


# fmt: off
RULES = (
    Rule("ELEMENTWISE", "AND, OR and XOR take booleans, and the others numbers", "NvInfer.h: ElementWiseOperation",
         lambda x: x.takes({"BOOL"} if x.op in ("AND", "OR", "XOR") else NUMBERS)),
    Rule("ELEMENTWISE", "POW takes no int32 or int64", "NvInfer.h: ElementWiseOperation",
         lambda x: x.op != "POW" or x.takes(FLOATS | {"INT8"})),
    Rule("ELEMENTWISE", "its inputs have one rank", "bindings: add_elementwise",
         lambda x: len(x.shapes[0]) == len(x.shapes[1])),
    Rule("UNARY", "NOT takes booleans, SIGN and ABS numbers, and the others floats", "NvInfer.h: UnaryOperation",
         lambda x: x.takes({"NOT": {"BOOL"}, "SIGN": NUMBERS, "ABS": NUMBERS}.get(x.op, FLOATS))),
    Rule("CAST IDENTITY", "uint8 converts only to and from fp32 and fp16", "bindings: DataType",
         lambda x: "UINT8" not in (pair := {x.types[0], x.result}) or pair <= {"UINT8", "FLOAT", "HALF"}),
    Rule("CONSTANT", "it is not uint8", "bindings: IConstantLayer",
         lambda x: x.result != "UINT8"),
    Rule("TOPK", "K is at most 3840, along one of the last four axes", "bindings: add_topk",
         lambda x: x.native.k <= 3840 and x.native.axes in [1 << axis for axis in range(len(x.shapes[0]))[-4:]]),
    Rule("GRID_SAMPLE", "its inputs have rank 4", "bindings: IGridSampleLayer",
         lambda x: all(len(shape) == 4 for shape in x.shapes)),
    Rule("EINSUM", "it has one or two inputs of one type, and no ellipsis", "NvInfer.h, bindings: IEinsumLayer",
         lambda x: len(x.types) <= 2 and len(set(x.types)) == 1 and "..." not in x.native.equation),
    Rule("SCATTER", "data and updates have one type, and indices are int32 or int64", "NvInfer.h: IScatterLayer",
         lambda x: x.types[0] == x.types[2] and x.types[1] in INDEXES),
    Rule("PARAMETRIC_RELU", "the slopes have the input's rank", "bindings: IParametricReLULayer",
         lambda x: len(x.shapes[0]) == len(x.shapes[1])),
    Rule(QDQ, "it converts between floats and a quantized type", "NvInfer.h: IDequantizeLayer",
         lambda x: x.floats_and_levels[0] in FLOATS and x.floats_and_levels[1] in QUANTIZED),
    Rule(QDQ, "its scale is a constant", "NvInfer.h: IDequantizeLayer",
         lambda x: x.is_constant(1)),
    Rule(QDQ, "its scale has the type of the floats beside it", "NvInfer.h: IDequantizeLayer",
         lambda x: x.types[1] == x.floats_and_levels[0], until=(10, 12)),
    Rule(QDQ, "only weights have more than one scale", "NvInfer.h: IDequantizeLayer",
         lambda x: set(x.shapes[1]) <= {1} or x.is_constant(0)),
    Rule(QDQ, "int8 has no block scales", "NvInfer.h: IDequantizeLayer",
         lambda x: len(x.shapes[1]) < 2 or x.floats_and_levels[1] != "INT8"),
)
# fmt: on


def breaches(network, release):
    """Each rule of that release, such as "10.8", that a layer of the network breaks."""
    version, graph = tuple(map(int, release.split(".")[:2])), Graph(network)
    return [
        f"{node.type} {node.layer.name} breaks a rule of {release}: {rule.says} ({rule.source})"
        for node in graph.nodes
        for rule in RULES
        if node.type in rule.layers.split() and version <= rule.until and not rule.holds(Layer(node, graph))
    ]
