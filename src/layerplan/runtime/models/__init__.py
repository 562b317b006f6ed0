"""ONNX models, and how they are cut into blocks: runs of consecutive operators that each become one layer."""
