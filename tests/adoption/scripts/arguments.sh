#!/bin/sh
# usage: arguments.sh MODEL [BATCH]
set -eu
onnx=$1
batch=${2:-1}
engine="out/$(basename "$onnx" .onnx)_b$batch.engine"
trtexec --onnx="$onnx" --saveEngine="$engine" --shapes=image:"$batch"x3x8x8 --fp16 --workspace=256 --avgRuns=10
ls -l "$engine"
