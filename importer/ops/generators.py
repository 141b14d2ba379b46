"""Operators that make a tensor from attributes or sizes."""

import numpy as np
from onnx_ir import DataType

from trtfarm.importer.errors import Invalid
from trtfarm.importer.registry import op
from trtfarm.importer.signature import Floats, Ints, Sizes, Strings
from trtfarm.importer.tensor import FLOAT, INT64, Array, Tensor, constant


@op("Constant")
def constant_(
    *,
    value: Array | None = None,
    value_float: float | None = None,
    value_floats: Floats | None = None,
    value_int: int | None = None,
    value_ints: Ints | None = None,
    value_string: str | None = None,
    value_strings: Strings | None = None,
) -> Tensor:
    """A `sparse_value` has been made a dense `value` by now."""
    forms = [(value, None), (value_float, FLOAT), (value_floats, FLOAT), (value_int, INT64), (value_ints, INT64)]
    forms += [(value_string, DataType.STRING), (value_strings, DataType.STRING)]
    given = [constant(data, dtype) for data, dtype in forms if data is not None]
    if len(given) != 1:
        raise Invalid(f"It has {len(given)} values, and must have one.")
    return given[0]


@op("ConstantOfShape", since=9)
def constant_of_shape(shape: Sizes, /, *, value: Array | None = None) -> Tensor:
    return constant(np.float32(0) if value is None else value).reshape(()).broadcast_to(shape)
