"""Running a schedule on ONNX Runtime, and measuring what happens."""
