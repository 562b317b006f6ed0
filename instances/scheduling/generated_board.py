"""The board of a generated workload: its pools, its fallback device, its watts and its memory.

A *pool* is several equal devices under one name. A *dla* is a deep-learning accelerator. The *fallback* device stands
for a dla's engine that hands some layers to the gpu, so it *occupies* both: they are busy while it runs.
"""

import random
from typing import Any

from layerplan.core.files.documents import Document

FALLBACK_SLOWDOWNS = (1.05, 1.3)
"""The range of a layer's time when it falls back to the gpu from within an engine, as a multiple of the gpu's own."""
IDLE_WATTS = 5.0
WATTS = {"gpu": 12.0, "cpu": 1.5, "fallback": 9.0}
"""What a device draws while it runs. Like the other watts, these are illustrative, and shaped like a Jetson Orin's."""
ACCELERATOR_WATTS = 3.0
"""What each further device draws. It is slower than the gpu, but usually spends less energy on a layer."""
LAYER_WATTS = (0.7, 1.3)
"""The range of a layer's own watts on the gpu, as a multiple of the device's."""
MEGABYTES = (200, 1500)
"""The range of the memory that a task uses."""


def add_pools(devices: list[Document], counts: dict[str, int]) -> None:
    """Turn each device that has a count above 0 into a pool."""
    for device in devices:
        if count := counts.get(device["name"]):
            device["count"] = count


def add_fallback(devices: list[Document], tasks: list[dict[str, Any]], rng: random.Random) -> None:
    """Add a device that occupies the first dla and the gpu, and runs the gpu's layers that a dla cannot."""
    dla = next("dla0" if "count" in device else "dla" for device in devices if device["name"] == "dla")
    name = f"{dla}+gpu"
    devices.append({"name": name, "occupies": [dla, "gpu"]})
    for task in tasks:
        for layer in task["layers"]:
            if "gpu" in layer["time"] and "dla" not in layer["time"]:
                layer["time"][name] = rounded(layer["time"]["gpu"] * rng.uniform(*FALLBACK_SLOWDOWNS))


def add_power(document: Document, rng: random.Random) -> None:
    """Give watts to the idle board, to each device, and to each layer on the gpu."""
    document["idle_power"] = IDLE_WATTS
    for device in document["devices"]:
        device["power"] = WATTS.get("fallback" if "occupies" in device else device["name"], ACCELERATOR_WATTS)
    for task in document["tasks"]:
        for layer in task["layers"]:
            if "gpu" in layer["time"]:
                layer["power"] = {"gpu": round(WATTS["gpu"] * rng.uniform(*LAYER_WATTS), 1)}


def add_memory(document: Document, slack: float, rng: random.Random) -> None:
    """Let each task use memory, and give the board the fraction `slack` more than they use together."""
    for task in document["tasks"]:
        task["uses"] = {"memory": rng.randint(*MEGABYTES)}
    used = sum(task["uses"]["memory"] for task in document["tasks"])
    document["capacity"] = {"memory": round(used * (1 + slack))}


def rounded(time: float) -> float:
    """Round a time in ms to whole microseconds, or to two digits if it is shorter than 10 microseconds."""
    return round(time, 3) if time >= 0.01 else float(f"{time:.2g}")
