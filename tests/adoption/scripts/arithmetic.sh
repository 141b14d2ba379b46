#!/usr/bin/env bash
set -e
MAX_BATCH=$1
SIDE=$((2 ** 4))
cd models
trtexec --onnx=image.onnx --saveEngine=../out/ranged.plan \
  --minShapes=image:1x3x$((SIDE / 2))x$((SIDE / 2)) \
  --maxShapes=image:$((MAX_BATCH * 2))x3x${SIDE}x${SIDE} \
  --memPoolSize=workspace:$(expr 64 \* "$MAX_BATCH") --stronglyTyped --fp16
