# trtfarm convert --manifest examples/manifest.yaml -o engines
defaults:
  precision: fp16
  workspace: 2GiB

models:
  - path: models/classifier.onnxtxt
    name: vision/classifier
    min_shapes: image:1x3x32x32
    opt_shapes: image:8x3x32x32
    max_shapes: image:32x3x32x32

  # The same file again, as the model is typed and for one size alone.
  - path: models/classifier.onnxtxt
    name: vision/classifier-fp32
    precision: null
    shapes: image:1x3x32x32

  # A glob, with one profile for short inputs and one for long ones.
  - path: models/score*.onnxtxt
    profiles:
      - {min_shapes: "*:1x1", opt_shapes: "*:16x32", max_shapes: "*:64x64"}
      - {min_shapes: "*:1x64", opt_shapes: "*:2x256", max_shapes: "*:4x512"}
