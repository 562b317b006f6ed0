"""Fit a generated workload to a schedule that is valid by construction, and owes nothing to any solver.

Time is cut into frames as long as the periods' gcd. Each task spreads its layers over the frames before its deadline,
and in each frame stacks them on the device where they end first. Whatever does not fit is made smaller.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from layerplan.core.files.documents import Document

Layers = list[dict[str, Any]]
NANOSECONDS_PER_MS = 1e6
MOST_OF_THE_ROOM = 0.9
"""What one task may take of a frame's free time, so that some is left for every later one."""


def plant(document: Document) -> Document:
    """Change the times, transfers and releases in `document` as needed, and return the schedule as a result."""
    tasks, engine = document["tasks"], document["devices"][-1]
    board = _Frames([*document["devices"][:-1], engine["name"]], engine, math.lcm(*(task["rate"] for task in tasks)))
    pipelines: list[list[Document]] = []
    for task in tasks:
        pipelines.append([*(pipelines.pop() if task.get("after") else []), task])
    planned = []
    for pipeline in sorted(pipelines, key=lambda pipeline: -pipeline[0]["rate"]):
        leader, period = pipeline[0], 1000 / pipeline[0]["rate"]
        deadline = leader.get("deadline", period) - period * ("min_gap" in leader)
        # A pipeline is laid out as one long network.
        stacked = board.stack([layer for task in pipeline for layer in task["layers"]], leader["rate"], deadline)
        first, end = stacked[0]["start"], stacked[-1]["end"]
        free = not isinstance(leader["release"], float)
        release = first if free else max(_floored(min(leader["release"], first)), -_floored(deadline - end), 0)
        leader["release"] = leader["release"] if free else release
        for task in pipeline:
            slots, stacked = stacked[: len(task["layers"])], stacked[len(task["layers"]) :]
            _clip_transfers(task["layers"], slots, engine)
            planned.append({"name": task["name"], "release": release, "layers": slots})
    return {"tasks": planned}


class _Frames:
    def __init__(self, devices: list[str], engine: Document, per_second: int) -> None:
        self.engine, self.per_second, self.frame = engine, per_second, 1000 / per_second
        self.level = {device: [0.0] * per_second for device in devices}
        self.segments_left = engine.get("max_segments", math.inf)

    def stack(self, layers: Layers, rate: int, deadline: float) -> list[Document]:
        stride, slots = self.per_second // rate, list[Document]()
        for number, part in _spread(layers, max(1, min(stride, int(deadline / self.frame)))):
            level = {device: max(levels[number::stride]) for device, levels in self.level.items()}
            room = {device: MOST_OF_THE_ROOM * min(self.frame - level[device], deadline) for device in level}
            usable = [
                x for x in level if all(x in layer["time"] for layer in part) and self._takes(x, part, slots, room[x])
            ]
            device = min(usable, key=lambda device: level[device] + _work(part, device))
            overhead = self.engine.get("segment_overhead", 0.0) * (device == self.engine["name"])
            self.segments_left -= device == self.engine["name"]
            _shrink(part, device, room[device] - overhead)
            end = number * self.frame + level[device]
            for layer in part:
                slots.append({"name": layer["name"], "device": device, "start": end})
                end, overhead = end + overhead + layer["time"][device], 0.0
                slots[-1]["end"] = end
            self.level[device][number::stride] = [end - number * self.frame] * rate
        return slots

    def _takes(self, device: str, part: Layers, before: list[Document], room: float) -> bool:
        """A device with segments takes only a part that can be exactly one more."""
        if device != self.engine["name"] or len(self.engine) == 1:
            return True
        alone = not (before and before[-1]["device"] == device) and all(layer["name"] != "l0" for layer in part[1:])
        return alone and self.segments_left > 0 and room > 2 * self.engine.get("segment_overhead", 0.0)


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


def _clip_transfers(layers: Layers, slots: list[Document], engine: Document) -> None:
    """Shorten each transfer to the time between its two layers, or between their segments."""
    devices, starts, ends = {slot["name"]: slot["device"] for slot in slots}, {}, {}
    for device, group in itertools.groupby(slots, lambda slot: slot["device"]):
        members = list(group)
        is_segment = device == engine["name"] and len(engine) > 1
        for slot in members:
            starts[slot["name"]] = (members[0] if is_segment else slot)["start"]
            ends[slot["name"]] = (members[-1] if is_segment else slot)["end"]
    for above, layer in itertools.pairwise(layers):
        device, start = devices[layer["name"]], starts[layer["name"]]
        for name in layer.get("after", [above["name"]]):
            if devices[name] != device and device in layer["transfer"]:
                layer["transfer"][device] = min(layer["transfer"][device], _floored(start - ends[name]))
