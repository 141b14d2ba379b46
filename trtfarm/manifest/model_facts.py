"""A model's inputs, and whether it is quantized, read without loading its weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trtfarm.core.diagnostics import ModelError
from trtfarm.importer import external, protobuf

_Span = tuple[int, int]


@dataclass(frozen=True)
class ModelFacts:
    inputs: dict[str, tuple[int, ...]]  # -1 is a dynamic size.
    is_quantized: bool


def read_facts(path: Path) -> ModelFacts | None:
    """None where the file cannot be read. Building it is what says why."""
    try:
        data = external.map_model(path)
        if path.suffix.lower() in external.TEXT_SUFFIXES:
            from trtfarm.importer.loading.formats import parse_text

            data = parse_text(data, path).SerializeToString()
        return _facts(data)
    except (ModelError, protobuf.WireError):
        return None


def _facts(data: protobuf.Buffer) -> ModelFacts:
    def below(span: _Span, *numbers: int) -> Iterator[_Span]:
        """The fields that these numbers of onnx.proto lead to."""
        for field in protobuf.fields(data, *span):
            if field.number == numbers[0]:
                inner = (field.start, field.end)
                yield from below(inner, *numbers[1:]) if numbers[1:] else [inner]

    def texts(span: _Span, *numbers: int) -> list[str]:
        return [data[start:end].decode(errors="replace") for start, end in below(span, *numbers)]

    def size(dimension: _Span) -> int:
        value = next((protobuf.read_varint(data, *span)[0] for span in below(dimension, 1)), -1)
        return value if value < 1 << 63 else -1

    model = (0, len(data))
    weights = set(texts(model, 7, 5, 8))  # graph.initializer.name
    inputs = {
        name: tuple(map(size, below(value, 2, 1, 2, 1)))  # type.tensor_type.shape.dim
        for value in below(model, 7, 11)  # graph.input
        if (name := "".join(texts(value, 1))) not in weights
    }
    operators = {*texts(model, 7, 1, 4), *texts(model, 25, 7, 4)}  # op_type, in the graph and in functions
    return ModelFacts(inputs, any(word in op for op in operators for word in ("uantize", "QLinear", "NBits")))
