#!/bin/sh
# A script of the kind that trtfarm replaces. To turn it into a manifest:
#   cd examples && trtfarm record -o models.yaml -- sh build_engines.sh
set -e
MODELS=models
COMMON="--fp16 --memPoolSize=workspace:2048"

trtexec --onnx=$MODELS/classifier.onnxtxt --saveEngine=engines/classifier.plan $COMMON \
    --minShapes=image:1x3x32x32 --optShapes=image:8x3x32x32 --maxShapes=image:32x3x32x32 \
    --timingCacheFile=timing.cache

trtexec --onnx=$MODELS/scorer.onnxtxt --saveEngine=repository/scorer/1/model.plan \
    --shapes=tokens:1x128,mask:1x128 --skipInference
