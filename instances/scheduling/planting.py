"""Fit a generated workload to a schedule that is valid by construction, and owes nothing to any solver.

Time is cut into frames as long as the periods' gcd. Each task spreads its layers over the frames before its deadline,
and in each frame stacks them on the device where they end first. Whatever does not fit is made smaller.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from layerplan.instances.files.documents import Document

Layers = list[dict[str, Any]]
NANOSECONDS_PER_MS = 1e6
MOST_OF_THE_ROOM = 0.9
"""What one task may take of a frame's free time, so that some is left for every later one."""


def plant(document: Document) -> Document:
    """Change the times, transfers and releases in `document` as needed, and return the schedule as a result."""
    tasks = document["tasks"]
    frames_per_second = math.lcm(*(task["rate"] for task in tasks))
    frame = 1000 / frames_per_second
    stacked = {device: [0.0] * frames_per_second for device in document["devices"]}
    planned = []
    for task in sorted(tasks, key=lambda task: -task["rate"]):
        stride = frames_per_second // task["rate"]
        deadline = task.get("deadline", stride * frame)
        slots: dict[str, dict[str, Any]] = {}
        end = 0.0
        for number, layers in _spread(task["layers"], max(1, min(stride, int(deadline / frame)))):
            usable = [device for device in stacked if all(device in layer["time"] for layer in layers)]
            level = {device: max(stacked[device][number::stride]) for device in usable}
            device = min(usable, key=lambda device: level[device] + _work(layers, device))
            _shrink(layers, device, MOST_OF_THE_ROOM * min(frame - level[device], deadline))
            end = number * frame + level[device]
            for layer in layers:
                slots[layer["name"]] = {"name": layer["name"], "device": device, "start": end}
                end += layer["time"][device]
            stacked[device][number::stride] = [end - number * frame] * task["rate"]
        _clip_transfers(task["layers"], slots)
        first = slots[task["layers"][0]["name"]]["start"]
        task["release"] = max(_floored(min(task["release"], first)), -_floored(deadline - end), 0)
        planned.append({"name": task["name"], "layers": list(slots.values())})
    return {"tasks": planned}


def _floored(time: float) -> float:
    return math.floor(time * NANOSECONDS_PER_MS) / NANOSECONDS_PER_MS


def _work(layers: Layers, device: str) -> float:
    return float(sum(layer["time"][device] for layer in layers))


def _spread(layers: Layers, frames: int) -> Iterator[tuple[int, Layers]]:
    """Consecutive layers by frame, with about as much work in each."""
    total, done = _work(layers, "gpu") or 1.0, 0.0
    by_frame: dict[int, Layers] = {}
    for layer in layers:
        middle = done + layer["time"]["gpu"] / 2
        by_frame.setdefault(min(frames - 1, int(frames * middle / total)), []).append(layer)
        done += layer["time"]["gpu"]
    return iter(by_frame.items())


def _shrink(layers: Layers, device: str, room: float) -> None:
    if (work := _work(layers, device)) > room:
        for layer in layers:
            layer["time"] = {name: _floored(time * room / work) for name, time in layer["time"].items()}


def _clip_transfers(layers: Layers, slots: dict[str, dict[str, Any]]) -> None:
    ends = {x["name"]: slots[x["name"]]["start"] + x["time"][slots[x["name"]]["device"]] for x in layers}
    for above, layer in itertools.pairwise(layers):
        device, start = slots[layer["name"]]["device"], slots[layer["name"]]["start"]
        for name in layer.get("after", [above["name"]]):
            if slots[name]["device"] != device and device in layer["transfer"]:
                layer["transfer"][device] = min(layer["transfer"][device], _floored(start - ends[name]))
