"""NumPy-like values on a TensorRT network. This package is the only code that calls TensorRT's network API.

What most operators need is named here. Each family of fused layers has a module of its own.
"""

# `core` comes first: its methods are the functions of the modules that it imports.
from trtfarm.importer.tensor.core import Tensor  # isort: skip
from trtfarm.importer.tensor.broadcasting import broadcast_shapes
from trtfarm.importer.tensor.creation import arange, full, positions
from trtfarm.importer.tensor.dims import Dim, Size, ceil_div, differ, greatest, is_static, least, product, static
from trtfarm.importer.tensor.dtypes import BFLOAT16, BOOL, DOUBLE, FLOAT, FLOAT16, INT32, INT64, Array, highest, lowest
from trtfarm.importer.tensor.elementwise import maximum, minimum, reinterpret, where
from trtfarm.importer.tensor.movement import concat, stack
from trtfarm.importer.tensor.network import full_precision, warn
from trtfarm.importer.tensor.values import constant, from_sizes, lift, normalize_axes, normalize_axis

__all__ = [
    "BFLOAT16",
    "BOOL",
    "DOUBLE",
    "FLOAT",
    "FLOAT16",
    "INT32",
    "INT64",
    "Array",
    "Dim",
    "Size",
    "Tensor",
    "arange",
    "broadcast_shapes",
    "ceil_div",
    "concat",
    "constant",
    "differ",
    "from_sizes",
    "full",
    "full_precision",
    "greatest",
    "highest",
    "is_static",
    "least",
    "lift",
    "lowest",
    "maximum",
    "minimum",
    "normalize_axes",
    "normalize_axis",
    "positions",
    "product",
    "reinterpret",
    "stack",
    "static",
    "warn",
    "where",
]
