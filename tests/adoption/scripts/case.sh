#!/usr/bin/env bash
set -e
while (($#)); do
  case "$1" in
    --half | --fp16) PRECISION="--fp16 --precisionConstraints=obey --layerPrecisions=squash:fp32" ;;
    --int8) PRECISION="--int8" ;;
    --size) SIZE=$2; shift ;;
    *) echo "unknown: $1" >&2; exit 2 ;;
  esac
  shift
done
TRT=$(command -v trtexec)
$TRT --onnx=models/image.onnx --saveEngine=out/chosen.trt --shapes=image:1x3x${SIZE}x${SIZE} $PRECISION --sparsity=enable
[ -f out/chosen.trt ] || exit 1
