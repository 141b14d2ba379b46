#!/usr/bin/env bash
set -e
for precision in fp32 fp16; do
  mkdir -p "out/$precision"
  flags=(--skipInference)
  [[ $precision == fp16 ]] && flags+=(--fp16)
  for model in models/{image,text}.onnx; do
    name=${model##*/}
    "${TRTEXEC:-/usr/src/tensorrt/bin/trtexec}" --onnx="$model" --saveEngine="out/$precision/${name%.onnx}.plan" "${flags[@]}" &
  done
  wait
done
