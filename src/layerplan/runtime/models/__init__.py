"""ONNX models, and how they come apart into blocks."""
