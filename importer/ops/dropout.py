"""Dropout, which changes nothing unless the model asks for training."""

from trtfarm.importer.errors import Unsupported
from trtfarm.importer.registry import op
from trtfarm.importer.signature import Outputs
from trtfarm.importer.tensor import BOOL, Tensor, full


@op("Dropout", until=9)
def dropout_with_float_mask(
    x: Tensor, /, *, outputs: Outputs, is_test: bool = False, ratio: float = 0.5
) -> tuple[Tensor, Tensor | None]:
    """An engine serves inference. Exporters often left `is_test` out, and no runtime drops anything then."""
    return x, full(x.shape, 1, x.dtype) if any(outputs[1:]) else None


@op("Dropout", since=10, until=11)
def dropout_for_inference(x: Tensor, /, *, outputs: Outputs, ratio: float = 0.5) -> tuple[Tensor, Tensor | None]:
    return x, full(x.shape, True, BOOL) if any(outputs[1:]) else None


@op("Dropout", since=12, limits="In training mode, the random numbers are TensorRT's, and `seed` cannot fix them.")
def dropout(
    x: Tensor,
    ratio: Tensor | None = None,
    training: Tensor | None = None,
    /,
    *,
    outputs: Outputs,
    seed: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    if training is None or (training.value is not None and not training.value.any()):
        return dropout_for_inference(x, outputs=outputs)
    raise Unsupported("It is in training mode.", "Export the model for inference.")
