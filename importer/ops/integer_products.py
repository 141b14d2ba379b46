"""Products of quantized integers whose sums are not quantized again. TensorRT computes them in float32."""

from trtfarm.importer.ops.convolution import conv
from trtfarm.importer.ops.quantize import dynamic_quantize_linear
from trtfarm.importer.registry import op
from trtfarm.importer.signature import Ints
from trtfarm.importer.tensor import FLOAT, INT32, Tensor
from trtfarm.importer.tensor.quantization import centred_levels, warn_of_floats
from trtfarm.importer.tensor.sliding_windows import AutoPad

_IN_FLOATS = "It computes in float32, which rounds sums beyond 2^24."


def by_row(parameter: Tensor) -> Tensor:
    return parameter[:, None] if parameter.rank == 1 and parameter.size != 1 else parameter


def _sums_of_products(a: Tensor, b: Tensor, a_zero_point: Tensor | None, b_zero_point: Tensor | None) -> Tensor:
    warn_of_floats("products with integer results")
    return centred_levels(a, None if a_zero_point is None else by_row(a_zero_point)) @ centred_levels(b, b_zero_point)


@op("MatMulInteger", since=10, precision="full", limits=_IN_FLOATS)
def matmul_integer(
    a: Tensor, b: Tensor, a_zero_point: Tensor | None = None, b_zero_point: Tensor | None = None, /
) -> Tensor:
    return _sums_of_products(a, b, a_zero_point, b_zero_point).cast(INT32)


@op("ConvInteger", since=10, precision="full", limits=_IN_FLOATS)
def conv_integer(
    x: Tensor,
    weights: Tensor,
    x_zero_point: Tensor | None = None,
    weight_zero_point: Tensor | None = None,
    /,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints | None = None,
    group: int = 1,
    kernel_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    warn_of_floats("products with integer results")
    if weight_zero_point is not None:
        weight_zero_point = weight_zero_point.reshape([-1] + [1] * (weights.rank - 1))
    sums = conv(
        centred_levels(x, x_zero_point),
        centred_levels(weights, weight_zero_point),
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )
    # Fast convolution algorithms leave whole numbers only nearly whole.
    return sums.round().cast(INT32)


@op("com.microsoft::MatMulIntegerToFloat", precision="full", limits=_IN_FLOATS)
def matmul_integer_to_float(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero_point: Tensor | None = None,
    b_zero_point: Tensor | None = None,
    bias: Tensor | None = None,
    /,
) -> Tensor:
    y = _sums_of_products(a, b, a_zero_point, b_zero_point) * (a_scale.cast(FLOAT) * b_scale.cast(FLOAT))
    return (y if bias is None else y + bias.cast(FLOAT)).cast(a_scale.dtype)


@op("com.microsoft::DynamicQuantizeMatMul", precision="full", limits=_IN_FLOATS)
def dynamic_quantize_matmul(
    a: Tensor, b: Tensor, b_scale: Tensor, b_zero_point: Tensor | None = None, bias: Tensor | None = None, /
) -> Tensor:
    quantized, scale, zero_point = dynamic_quantize_linear(a)
    return matmul_integer_to_float(quantized, b, scale, b_scale, zero_point, b_zero_point, bias)
