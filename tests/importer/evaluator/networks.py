"""Networks written directly on TensorRT's API."""

import numpy as np

from tests.importer.harness import new_network
from trtfarm.importer.evaluator import evaluate
from trtfarm.importer.tensorrt import numpy_type, trt

TYPES = {numpy_type(dtype): dtype for dtype in trt.DataType.__members__.values()}


class Net:
    """Passes `add_*` on to a network, and remembers what its inputs are fed."""

    def __init__(self):
        self.network, self.feeds, self.weights = new_network(), {}, []

    def __getattr__(self, name):
        return getattr(self.network, name)

    def input(self, values, dtype=np.float32, *, dynamic=False):
        array, name = np.asarray(values, dtype), f"x{len(self.feeds)}"
        self.feeds[name] = array
        return self.add_input(name, TYPES[array.dtype], (-1,) * array.ndim if dynamic else array.shape)

    def constant(self, values, dtype=np.float32):
        array = np.array(values, dtype)
        return self.raw_constant(TYPES[array.dtype], array.shape, array)

    def raw_constant(self, dtype, shape, memory):
        self.weights.append(memory)
        return self.add_constant(shape, trt.Weights(dtype, memory.ctypes.data, trt.volume(shape))).get_output(0)

    def binary(self, operation, a, b):
        return self.add_elementwise(a, b, getattr(trt.ElementWiseOperation, operation)).get_output(0)

    def run(self, *results, **settings):
        """The values of tensors, or of layers' first outputs. Keywords set attributes of the first."""
        for name, value in settings.items():
            setattr(results[0], name, value)
        tensors = [each if isinstance(each, trt.ITensor) else each.get_output(0) for each in results]
        for tensor in tensors:
            self.mark_output(tensor)
        outputs = evaluate(self.network, self.feeds)
        values = [outputs[tensor.name] for tensor in tensors]
        return values[0] if len(values) == 1 else values
