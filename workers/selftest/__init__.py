"""Proving a host: small models, built and run on its own TensorRT, driver and GPUs."""
