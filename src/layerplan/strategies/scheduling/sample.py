"""The workload on which the scheduling kernels are compiled."""

from layerplan.core.files.documents import Document
from layerplan.instances.scheduling.problem import Workload


def sample() -> Workload:
    """Return a workload just large enough to reach every solver's kernels."""
    layers = [{"name": "layer", "time": {"device": 1}}]
    tasks: list[Document] = [{"name": name, "period": 2, "layers": layers} for name in ("first", "second")]
    tasks[1]["reads"] = ["first"]
    chains = [{"name": "chain", "path": ["first", "second"], "weight": 1}]
    return Workload.model_validate({"devices": ["device"], "tasks": tasks, "chains": chains})
