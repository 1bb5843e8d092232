"""Running graphs on ONNX Runtime."""
