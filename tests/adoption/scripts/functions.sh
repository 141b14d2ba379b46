#!/usr/bin/env bash
set -eo pipefail
build() {
  local name=$1
  shift
  mkdir -p "out/$name/1"
  trtexec --onnx=models/text.onnx --saveEngine="out/$name/1/model.plan" "$@" 2>&1 | tee "out/$name.log"
  grep -q '&&&& PASSED' "out/$name.log" || { echo "$name failed"; exit 1; }
}
build encoder --optShapes=ids:2x16 --inputIOFormats=int32:chw --outputIOFormats=fp16:chw --fp16
trtexec --loadEngine=out/encoder/1/model.plan --iterations=100
