"""Pipelines: tasks whose jobs run Python functions and ONNX models in turn."""
