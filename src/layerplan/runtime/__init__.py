"""From model files to a running schedule: profiling, importers, executors and the governor."""

import os

# ONNX Runtime uploads facts about each model and the machine, unless this is set before it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
