"""The options that are lists with a syntax of their own: the types of inputs and outputs, and tactic sources."""

from collections.abc import Mapping

from trtfarm.core import quantities

IO_TYPES = ("fp32", "fp16", "bf16", "uint8", "int32", "int64")
TACTIC_SOURCES = ("CUBLAS", "CUBLAS_LT", "CUDNN", "EDGE_MASK_CONVOLUTIONS", "JIT_CONVOLUTIONS")
_SPELLINGS = {name: name for name in IO_TYPES} | {"float32": "fp32", "float16": "fp16", "bfloat16": "bf16"}


def parse_io_types(value: object) -> tuple[str, ...]:
    """Each as NAME:TYPE, from those, from several joined by commas, or from a mapping."""
    if isinstance(value, Mapping):
        entries = [f"{name}:{kind}" for name, kind in value.items()]
    else:
        entries = [entry for text in quantities.parse_texts(value) for entry in text.split(",")]
    types: dict[str, str] = {}
    for entry in entries:
        name, _, written = (part.strip() for part in entry.rpartition(":"))
        if not name:
            raise ValueError(f"{entry!r} is not NAME:TYPE, as in image:uint8 or *:fp16")
        kind = quantities.parse_choice(written, _SPELLINGS)
        if types.setdefault(name, kind) != kind:
            raise ValueError(f"{name!r} is given two types: keep one")
    return tuple(sorted(f"{name}:{kind}" for name, kind in types.items()))


def parse_tactic_sources(value: object) -> tuple[str, ...]:
    signs: dict[str, str] = {}
    for entry in (entry.strip() for text in quantities.parse_texts(value) for entry in text.split(",")):
        if entry[:1] not in ("+", "-"):
            raise ValueError(f"{entry!r} needs + or - before it, as in -JIT_CONVOLUTIONS")
        name = quantities.parse_choice(entry[1:], {name.lower().replace("_", ""): name for name in TACTIC_SOURCES})
        if signs.setdefault(name, entry[0]) != entry[0]:
            raise ValueError(f"{name} is both added and removed: keep one")
    return tuple(sorted(sign + name for name, sign in signs.items()))
