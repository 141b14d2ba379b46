"""ONNX to TensorRT networks."""
