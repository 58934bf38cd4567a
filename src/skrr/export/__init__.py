"""A model as C or as ONNX."""
