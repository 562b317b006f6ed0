"""Training detectors, and pruning any network into faster variants. This is the only package that uses PyTorch."""

import importlib
import os
from typing import TYPE_CHECKING

import layerplan.runtime  # noqa: F401 (it turns off ONNX Runtime's telemetry, before PyTorch can import that)
from layerplan.core.extras import require_extra

if TYPE_CHECKING:
    from layerplan.compression.clock import Clock as Clock
    from layerplan.compression.data.dataset import read_dataset as read_dataset
    from layerplan.compression.detectors.detecting import Detections as Detections
    from layerplan.compression.detectors.detecting import OnnxDetector as OnnxDetector
    from layerplan.compression.detectors.detecting import detect as detect
    from layerplan.compression.detectors.pruning import prune_detector as prune_detector
    from layerplan.compression.detectors.training import Trained as Trained
    from layerplan.compression.detectors.training import train as train
    from layerplan.compression.pruning.blocks import removable_blocks as removable_blocks
    from layerplan.compression.pruning.channels import prune_channels as prune_channels
    from layerplan.compression.pruning.importance import EntropyImportance as EntropyImportance
    from layerplan.compression.pruning.records import Ladder as Ladder
    from layerplan.compression.pruning.searching import prune as prune
    from layerplan.compression.pruning.store import load_variant as load_variant
    from layerplan.compression.tuning import Tuning as Tuning

# The Hugging Face Hub's client describes the machine in each request, unless this is set before the client is imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# The public names, by module. Each is imported on first use, so that detecting works without PyTorch.
_WITHOUT_TORCH = {
    "clock": ["Clock"],
    "data.dataset": ["read_dataset"],
    "detectors.detecting": ["Detections", "OnnxDetector", "detect"],
    "pruning.records": ["Ladder"],
    "tuning": ["Tuning"],
}
_WITH_TORCH = {
    "detectors.pruning": ["prune_detector"],
    "detectors.training": ["Trained", "train"],
    "pruning.blocks": ["removable_blocks"],
    "pruning.channels": ["prune_channels"],
    "pruning.importance": ["EntropyImportance"],
    "pruning.searching": ["prune"],
    "pruning.store": ["load_variant"],
}
_LIBRARIES = ["onnxruntime", "PIL", "psutil", "pycocotools"]
_TORCH_LIBRARIES = ["onnx", "safetensors", "timm", "torch", "torch_pruning", "torchvision"]
_MODULE_OF = {name: module for module, names in (_WITHOUT_TORCH | _WITH_TORCH).items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    libraries = _LIBRARIES + _TORCH_LIBRARIES if _MODULE_OF[name] in _WITH_TORCH else _LIBRARIES
    for library in libraries:
        require_extra("prune", library, "training, pruning or detecting")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
