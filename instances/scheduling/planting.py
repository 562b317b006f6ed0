"""Fit a generated workload to a schedule that is valid by construction, and owes nothing to any solver.

Time is cut into frames as long as the periods' gcd. Each task spreads its layers over the frames before its deadline,
and in each frame stacks them on the device where they end first. Whatever does not fit is made smaller.

Times are in milliseconds. A *slot* is a layer's device, start and end. A *segment* is consecutive layers that a device
launches as one engine. A *pipeline* is a list of tasks of which each is `after` the one above; the first is its leader.
"""

import itertools
import math
from collections.abc import Callable, Container, Iterator
from typing import Any

from layerplan.core.files.documents import Document

Layers = list[dict[str, Any]]
NANOSECONDS_PER_MS = 1e6
MOST_OF_FREE_TIME = 0.9
"""What one task may take of a frame's free time, so that some is left for every later one."""


def plant(document: Document) -> Document:
    """Change the times, transfers and releases in `document` as needed, and return the schedule as a result."""
    tasks = document["tasks"]
    engine = document["devices"][-1]
    names = [device["name"] for device in document["devices"]]
    frames = _Frames(names, engine, math.lcm(*(task["rate"] for task in tasks)))
    segmented = [engine["name"]] if frames.has_segments else []
    planned = []
    for pipeline in sorted(pipelines_of(tasks), key=lambda pipeline: -pipeline[0]["rate"]):
        leader = pipeline[0]
        period = 1000 / pipeline[0]["rate"]
        # A task with `min_gap` may wait a period for its turn, which leaves that much less of its deadline.
        deadline = leader.get("deadline", period) - (period if "min_gap" in leader else 0.0)
        # A pipeline is laid out as one long network.
        stacked = frames.stack([layer for task in pipeline for layer in task["layers"]], leader["rate"], deadline)
        first = stacked[0]["start"]
        end = stacked[-1]["end"]
        free = not isinstance(leader["release"], float)  # "auto", or None for a task with `min_gap`
        # A fixed release is moved back to the first start if it is later, and forward if the deadline demands it.
        release = first if free else max(_floored(min(leader["release"], first)), -_floored(deadline - end), 0)
        leader["release"] = leader["release"] if free else release
        for task in pipeline:
            slots = stacked[: len(task["layers"])]
            stacked = stacked[len(task["layers"]) :]
            clip_transfers(task["layers"], slots, segmented, {}, _floored)
            planned.append({"name": task["name"], "release": release, "layers": slots})
    return {"tasks": planned}


def pipelines_of(tasks: list[Document]) -> list[list[Document]]:
    """Group the tasks into pipelines, in which each is after the one above."""
    pipelines: list[list[Document]] = []
    for task in tasks:
        pipelines.append([*(pipelines.pop() if task.get("after") else []), task])
    return pipelines


class _Frames:
    """How far each device is filled in each frame of one second.

    `engine` is the last device, which may run segments.
    """

    def __init__(self, devices: list[str], engine: Document, per_second: int) -> None:
        self.engine = engine
        self.has_segments = "max_segments" in engine or "segment_overhead" in engine
        self.per_second = per_second
        self.frame = 1000 / per_second
        self.filled = {device: [0.0] * per_second for device in devices}  # [device][frame]: the ms that are taken
        self.segments_left = engine.get("max_segments", math.inf)

    def stack(self, layers: Layers, rate: int, deadline: float) -> list[Document]:
        """Place a network's layers after what is already in its frames, and return their slots."""
        stride = self.per_second // rate  # frames in a period, so frame `number` recurs as `[number::stride]`
        slots = list[Document]()
        for number, part in _spread(layers, max(1, min(stride, int(deadline / self.frame)))):
            filled = {device: max(by_frame[number::stride]) for device, by_frame in self.filled.items()}
            available = {device: MOST_OF_FREE_TIME * min(self.frame - filled[device], deadline) for device in filled}
            usable = [
                name
                for name in filled
                if all(name in layer["time"] for layer in part) and self._takes(name, part, slots, available[name])
            ]
            device = min(usable, key=lambda device: filled[device] + _work(part, device))
            overhead = 0.0
            if device == self.engine["name"]:
                overhead = self.engine.get("segment_overhead", 0.0)
                self.segments_left -= 1
            _shrink(part, device, available[device] - overhead)
            end = number * self.frame + filled[device]
            for layer in part:
                slots.append({"name": layer["name"], "device": device, "start": end})
                end = end + overhead + layer["time"][device]
                overhead = 0.0
                slots[-1]["end"] = end
            self.filled[device][number::stride] = [end - number * self.frame] * rate
        return slots

    def _takes(self, device: str, part: Layers, before: list[Document], available: float) -> bool:
        """Whether the device can take these layers.

        On a device with segments they must form exactly one new segment.
        """
        if device != self.engine["name"] or not self.has_segments:
            return True
        # The segment may not join the one before, nor reach into the pipeline's next task, whose first layer is "l0".
        alone = not (before and before[-1]["device"] == device) and all(layer["name"] != "l0" for layer in part[1:])
        has_room = available > 2 * self.engine.get("segment_overhead", 0.0)  # the layers get at least half of the time
        return alone and self.segments_left > 0 and has_room


def _floored(time: float) -> float:
    return math.floor(time * NANOSECONDS_PER_MS) / NANOSECONDS_PER_MS


def _work(layers: Layers, device: str) -> float:
    return float(sum(layer["time"][device] for layer in layers))


def _spread(layers: Layers, frames: int) -> Iterator[tuple[int, Layers]]:
    """Divide the layers among the frames in order, with about as much work in each. Give each number and its part."""
    total = _work(layers, "gpu") or 1.0
    done = 0.0
    by_frame: dict[int, Layers] = {}
    for layer in layers:
        middle = done + layer["time"]["gpu"] / 2
        by_frame.setdefault(min(frames - 1, int(frames * middle / total)), []).append(layer)
        done += layer["time"]["gpu"]
    return iter(by_frame.items())


def _shrink(layers: Layers, device: str, available: float) -> None:
    """Scale the layers' times down, if need be, until together they take at most `available` on the device."""
    work = _work(layers, device)
    if work > available:
        for layer in layers:
            layer["time"] = {name: _floored(time * available / work) for name, time in layer["time"].items()}


def clip_transfers(
    layers: Layers,
    slots: list[Document],
    segmented: Container[str],
    pool_of: dict[str, str],
    floor: Callable[[float], float],
) -> None:
    """Shorten each transfer to the time between its two layers, or between their segments.

    A transfer to a member of a pool stands under the pool's name, which `pool_of` gives. `floor` rounds a time down.
    """
    devices = {slot["name"]: slot["device"] for slot in slots}
    starts = {}
    ends = {}
    for device, group in itertools.groupby(slots, lambda slot: slot["device"]):
        members = list(group)
        is_segment = device in segmented
        for slot in members:
            starts[slot["name"]] = (members[0] if is_segment else slot)["start"]
            ends[slot["name"]] = (members[-1] if is_segment else slot)["end"]
    for above, layer in itertools.pairwise(layers):
        device = devices[layer["name"]]
        start = starts[layer["name"]]
        key = pool_of.get(device, device)
        for name in layer.get("after", [above["name"]]):
            if devices[name] != device and key in layer["transfer"]:
                layer["transfer"][key] = min(layer["transfer"][key], floor(start - ends[name]))
