"""The largest and smallest elements along an axis."""

from trtfarm.importer.refusals import Invalid, Unsupported
from trtfarm.importer.tensor import dims, values
from trtfarm.importer.tensor.core import Tensor
from trtfarm.importer.tensor.creation import full, positions
from trtfarm.importer.tensor.dims import Size
from trtfarm.importer.tensor.dtypes import BOOL, INT32, INT64
from trtfarm.importer.tensor.elementwise import where
from trtfarm.importer.tensor.movement import concat
from trtfarm.importer.tensor.network import current
from trtfarm.importer.tensor.scatter import put_along, take_along
from trtfarm.importer.tensorrt import trt

LAYER_K = 3840  # The most that TensorRT's layer finds.
MAX_K = 32 * LAYER_K


def top_k(x: Tensor, k: Size, axis: int, *, largest: bool = True) -> tuple[Tensor, Tensor]:
    """The values, best first, and their indices. Of equal values, the earlier comes first."""
    axis = values.normalize_axis(axis, x.rank)
    if dims.at_most(k, -1) or dims.at_most(x.shape[axis] + 1, k):
        raise Invalid(f"It asks for {k} elements of an axis of size {x.shape[axis]}.")
    shape = (*x.shape[:axis], k, *x.shape[axis + 1 :])
    if 0 in shape:
        return full(shape, 0, x.dtype), full(shape, 0, INT64)
    if x.rank == 1:  # The layer needs two dimensions.
        found, indices = top_k(x[None], k, 1, largest=largest)
        return found[0], indices[0]
    if x.rank - axis > 4:  # The layer reaches only the last four axes.
        found, indices = top_k(x.moveaxis(axis, -1), k, -1, largest=largest)
        return found.moveaxis(-1, axis), indices.moveaxis(-1, axis)
    if isinstance(k, int) and k > LAYER_K:
        indices = _in_rounds(x, k, axis, largest)
        return take_along(x, indices, axis, negative=False), indices
    operation = trt.TopKOperation.MAX if largest else trt.TopKOperation.MIN
    inputs = {} if isinstance(k, int) else {1: values.from_sizes(k, INT32).handle}
    layer = current().add("topk", x.handle, operation, 1 if inputs else k, 1 << axis, inputs=inputs)
    found = values.from_handle(layer.get_output(0), x.dtype, shape)
    return found, values.from_handle(layer.get_output(1), INT32, shape).cast(INT64)


def _in_rounds(x: Tensor, k: int, axis: int, largest: bool) -> Tensor:
    """Each round takes what the layer can, and closes the gaps, which keeps ties and infinities in order."""
    if k > MAX_K:
        raise Unsupported(f"It asks for the top {k:,}, and the limit is {MAX_K:,}.", "Ask for fewer, or sort outside.")
    left = positions(x, axis).broadcast_to(x.shape)
    rounds = []
    for done in range(0, k, LAYER_K):
        _, best = top_k(take_along(x, left, axis, negative=False), min(k - done, LAYER_K), axis, largest=largest)
        rounds.append(take_along(left, best, axis, negative=False))
        if done + LAYER_K < k:
            taken = put_along(full(left.shape, 0, INT32), best, full(best.shape, 1, INT32), axis, negative=False)
            before, remaining = taken.cumsum(axis, exclusive=True).cast(INT64), left.shape[axis] - LAYER_K
            places = where(taken.cast(BOOL), before + remaining, positions(left, axis) - before)
            left = put_along(left, places, left, axis, negative=False).narrow(axis, 0, remaining)
    return concat(rounds, axis)
