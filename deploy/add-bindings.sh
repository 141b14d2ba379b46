#!/bin/sh
# Usage: add-bindings.sh PYTHON
# NVIDIA's images state their TensorRT in TRT_VERSION. Triton's may hold its libraries and no Python module.
# The `tensorrt` package would bring libraries of its own, so only the bindings are added.
set -eu
python=$1

if [ -n "${TRT_VERSION:-}" ] && ! "$python" -c "import tensorrt" 2>/dev/null; then
    version=${TRT_VERSION%%[+-]*}
    cuda=${CUDA_VERSION:?the image sets TRT_VERSION and no CUDA_VERSION}
    # Some releases exist only as .post1, which the wildcard allows.
    "$python" -m pip install --no-cache-dir --no-deps "tensorrt-cu${cuda%%.*}-bindings==$version.*"
    packages=$("$python" -c "import sysconfig; print(sysconfig.get_path('purelib'))")
    printf 'from tensorrt_bindings import *\nfrom tensorrt_bindings import __version__\n' >"$packages/tensorrt.py"
    "$python" -c "import tensorrt"
fi
