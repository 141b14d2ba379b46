"""The other quantizers: `quantizers.py TOOL MODEL SAMPLES OUTPUT`. It runs in an environment that has ModelOpt."""

import re
import sys
import time
from pathlib import Path

import numpy as np


def usage(started):
    """Seconds on the clock and on the processor, and the peak in bytes, of this process so far."""
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return time.perf_counter() - started[0], time.process_time() - started[1], int(peak) * 1024


def now():
    return time.perf_counter(), time.process_time()


def modelopt(model, samples, output, **settings):
    from modelopt.onnx.quantization import quantize

    shapes = ",".join(f"{name}:{'x'.join(map(str, (1, *x.shape[1:])))}" for name, x in samples.items())
    started = now()
    quantize(model, "int8", samples, calibration_shapes=shapes, calibration_eps=["cpu"], output_path=output, **settings)
    return usage(started)


def modelopt_max(model, samples, output):
    return modelopt(model, samples, output, calibration_method="max")


def onnxruntime(model, samples, output, **settings):
    from onnxruntime.quantization import CalibrationDataReader, quantize_static

    class Reader(CalibrationDataReader):
        rows = zip(*samples.values(), strict=True)

        def get_next(self):
            row = next(self.rows, None)
            return row and {name: x[None] for name, x in zip(samples, row, strict=True)}

    started = now()
    quantize_static(model, output, Reader(), **settings)
    return usage(started)


def symmetric(model, samples, output):
    """ONNX Runtime's quantizer, set as TensorRT needs it."""
    import onnx

    loaded = onnx.load(model)
    if min(each.version for each in loaded.opset_import if not each.domain) < 13:
        onnx.save(onnx.version_converter.convert_version(loaded, 13), model)  # The first with a scale for each channel.
    del loaded
    products = ["Conv", "MatMul", "Gemm"]
    extra = {"ActivationSymmetric": True, "QuantizeBias": False, "OpTypesToExcludeOutputQuantization": products}
    return onnxruntime(model, samples, output, op_types_to_quantize=products, per_channel=True, extra_options=extra)


if __name__ == "__main__":
    tool, model, samples, output = sys.argv[1:]
    print("\n", *globals()[tool](model, dict(np.load(samples)), output))
