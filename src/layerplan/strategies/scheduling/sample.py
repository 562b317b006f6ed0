"""The workload on which the scheduling kernels are compiled."""

from layerplan.instances.scheduling.problem import Workload


def sample() -> Workload:
    """Return a workload just large enough to reach every solver's kernels."""
    layers = [{"name": "layer", "time": {"device": 1}}]
    tasks = [{"name": name, "period": 2, "layers": layers} for name in ("first", "second")]
    return Workload.model_validate({"devices": ["device"], "tasks": tasks})
