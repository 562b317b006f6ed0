"""Plant a schedule in which each producer ends just before its reader starts. It owes nothing to any solver.

To *plant* is to fit a generated workload to a schedule, so that it is known to have one. A *pipeline* is a list of
tasks of which each is after the one above. On a chain, each task is the *producer* of the data that the next one, its
*reader*, uses. A *segment* is consecutive layers that a device launches as one engine.

Tasks are placed one at a time and never moved: readers before their producers, and each from its last layer to its
first, as late as the free time allows. If one does not fit, all times are shortened and the planting starts again.
Unlike the frames of `planting`, this knows pools, and devices that keep others busy (`occupies`).
"""

import bisect
import math
import random
from collections import Counter
from typing import NamedTuple

from layerplan.core.files.documents import Document
from layerplan.instances.scheduling.generated_board import rounded
from layerplan.instances.scheduling.hardware import Hardware
from layerplan.instances.scheduling.planting import Layers, clip_transfers, pipelines_of

SHRINK = 0.95
"""The factor on all times after a task did not fit. A value nearer 1 leaves the board fuller, and takes longer."""
TRIES = 4
"""How many random ends are tried for a task that no chain ties to a reader."""
LONGEST_SEGMENT = 16
"""The most layers in a planted segment, which keeps the work linear in a task's layers."""
STEPS_PER_MS = 1000
"""Releases and shortened transfers are whole microseconds."""
FLOAT_ERROR = 1e-8
"""More than the error of a difference of two times, in steps, and far less than the checker's tolerance."""
TICKS_PER_STEP = 1000
"""The nanoseconds in a step. A *tick* is a nanosecond divided by the lcm of the rates, so that periods are whole."""


class _Launch(NamedTuple):
    """Consecutive layers that run on one device without a break, and through `then` all the layers after them."""

    start: int
    end: int
    device: str
    layers: range
    then: "_Launch | None"
    segments: Counter[str]
    """How many segments this launch and the later ones add to each device that has a cap."""


class _BusyTimes:
    """When one device is busy, as a task of one period sees it: sorted and disjoint intervals within that period."""

    def __init__(self, period: int) -> None:
        self.period = period
        self.starts: list[int] = []
        self.ends: list[int] = []

    def add(self, start: int, length: int, period: int) -> None:
        """Mark a run that recurs with its own `period`."""
        # Seen from this period, the run comes at every multiple of the gcd. One that begins before 0 may reach past it.
        gcd = math.gcd(period, self.period)
        for begin in range(start % gcd - gcd, self.period, gcd):
            low = max(0, begin)
            high = min(self.period, begin + length)
            if low < high:
                touched = slice(bisect.bisect_left(self.ends, low), bisect.bisect_right(self.starts, high))
                self.starts[touched] = [min([low, *self.starts[touched]])]
                self.ends[touched] = [max([high, *self.ends[touched]])]

    def blocked_from(self, start: int, end: int) -> int | None:
        """The start of the last busy interval that meets the time from `start` to `end`, if there is one."""
        if not self.starts:
            return None
        whole_periods, offset = divmod(end, self.period)
        index = bisect.bisect_left(self.starts, offset) - 1
        if index < 0:  # the last interval of the period before
            whole_periods -= 1
        shift = whole_periods * self.period
        return self.starts[index] + shift if self.ends[index] + shift > start else None


class _Board:
    """The devices, and what has been placed on them so far."""

    def __init__(self, hardware: Hardware, rates: set[int]) -> None:
        self.ticks_per_ms = STEPS_PER_MS * TICKS_PER_STEP * math.lcm(*rates)
        self.occupied = hardware.occupied()
        self.pool_of = {member: pool for pool, members in hardware.pools().items() for member in members}
        segmented = hardware.segmented_devices()
        self.overhead = {device.name: self.ticks(device.segment_overhead or 0.0) for device in segmented}
        self.segments_left = Counter({each.name: each.max_segments for each in segmented if each.max_segments})
        self.busy = {name: {rate: _BusyTimes(self.period(rate)) for rate in rates} for name in self.occupied}

    def ticks(self, time: float) -> int:
        """Convert ms to ticks, rounding up all but the error of a float."""
        return math.ceil(time * self.ticks_per_ms * (1 - 1e-14))

    def period(self, rate: int) -> int:
        """The period of a rate, in ticks."""
        return 1000 * self.ticks_per_ms // rate

    def entry(self, table: dict[str, float], device: str) -> int | None:
        """A layer's time or transfer on a device in ticks, which the table may give under the name of its pool."""
        time = table.get(self.pool_of.get(device, device))
        return None if time is None else self.ticks(time)

    def latest_run(self, layers: Layers, rate: int, earliest: int, end: int) -> _Launch | None:
        """Find the run of the layers, one after another, that starts last and lies between these two times.

        This is dynamic programming over the layers from the last, with one launch kept for each device.
        """
        onwards: dict[int, list[_Launch]] = {}  # by layer: each device's latest launch that begins with it
        for first in reversed(range(len(layers))):
            launches = (self._latest_launch(layers, first, name, onwards, rate, earliest, end) for name in self.busy)
            onwards[first] = [launch for launch in launches if launch]
        return max(onwards[0], key=lambda launch: launch.start, default=None)

    def _latest_launch(
        self,
        layers: Layers,
        first: int,
        device: str,
        onwards: dict[int, list[_Launch]],
        rate: int,
        earliest: int,
        end: int,
    ) -> _Launch | None:
        """Find the last launch on the device that begins with the layer `first`, and that the rest can follow."""
        best = None
        segmented = device in self.overhead
        capped = Counter(name for name in {device, *self.occupied[device]} if name in self.segments_left)
        length = self.overhead.get(device, 0)
        for last in range(first, min(len(layers), first + (LONGEST_SEGMENT if segmented else 1))):
            time = self.entry(layers[last]["time"], device)
            if time is None or (segmented and last > first and layers[last]["name"] == "l0"):
                break  # "l0" begins the next task of a pipeline, and a segment does not reach into that
            length += time
            # Each choice is a time by which this launch must end, and the launch that then follows it.
            choices: list[tuple[int, _Launch | None]] = [(end, None)] if last + 1 == len(layers) else []
            for then in onwards.get(last + 1, ()):
                if then.device != device and all(then.segments[name] < self.segments_left[name] for name in capped):
                    choices.append((then.start - (self.entry(layers[last + 1]["transfer"], then.device) or 0), then))
                elif then.device == device and not segmented:
                    choices.append((then.start, then))
            if choices and all(self.segments_left[name] for name in capped):
                end_by, rest = max(choices, key=lambda choice: choice[0])
                start = self._latest_start(device, rate, length, best.start + 1 if best else earliest, end_by)
                if start is not None:
                    segments = capped + rest.segments if rest else capped
                    best = _Launch(start, start + length, device, range(first, last + 1), rest, segments)
        return best

    def _latest_start(self, device: str, rate: int, length: int, earliest: int, end: int) -> int | None:
        """The last start from `earliest` on at which the device is free for `length`, and done by `end`."""
        while end - length >= earliest:
            blocks = (self.busy[name][rate].blocked_from(end - length, end) for name in self.occupied[device])
            blocked = min((block for block in blocks if block is not None), default=None)
            if blocked is None:
                return end - length
            end = blocked
        return None

    def reserve(self, run: _Launch, layers: Layers, rate: int, shift: int) -> list[Document]:
        """Mark the run's times as busy, and return its layers' slots, moved by `shift` and in ms."""
        self.segments_left.subtract(run.segments)
        slots = []
        launch: _Launch | None = run
        while launch:
            for name in self.occupied[launch.device]:
                for busy in self.busy[name].values():
                    busy.add(launch.start, launch.end - launch.start, self.period(rate))
            start = launch.start + shift
            end = start + self.overhead.get(launch.device, 0)
            for layer in (layers[index] for index in launch.layers):
                end += self.entry(layer["time"], launch.device) or 0
                times = {"start": start / self.ticks_per_ms, "end": end / self.ticks_per_ms}
                slots.append({"name": layer["name"], "device": launch.device, **times})
                start = end
            launch = launch.then
        return slots


def plant_backwards(document: Document, rng: random.Random) -> Document:
    """Change the times, transfers and releases in `document` as needed, and return the schedule as a result."""
    hardware = Hardware.model_validate({"devices": document["devices"]})
    tasks = document["tasks"]
    paths = [chain["path"] for chain in document.get("chains", ())]
    reader_of = {name: path[index + 1] for path in paths for index, name in enumerate(path[:-1])}
    links_to_go = {name: len(path) - index for path in paths for index, name in enumerate(path)}
    pipelines = sorted(
        pipelines_of(tasks), key=lambda each: (links_to_go.get(each[-1]["name"], math.inf), -each[0]["rate"])
    )
    stated = [(layer, layer["time"], layer["transfer"]) for task in tasks for layer in task["layers"]]
    factor = 1.0
    while True:
        board = _Board(hardware, {task["rate"] for task in tasks})
        placed = _place_all(board, pipelines, reader_of, rng)
        if placed is not None:
            break
        factor *= SHRINK
        for layer, time, transfer in stated:
            layer["time"] = {device: rounded(value * factor) for device, value in time.items()}
            layer["transfer"] = {device: rounded(value * factor) for device, value in transfer.items()}
    planned = []
    for pipeline, slots in zip(pipelines, placed, strict=True):
        # A chain's age counts from its first task's release, so that one must not wait. Any other task may.
        starts_chain = any(path[0] == task["name"] for path in paths for task in pipeline)
        release = _set_release(pipeline[0], slots, 0.0 if starts_chain else rng.random())
        for task in pipeline:
            own = slots[: len(task["layers"])]
            slots = slots[len(task["layers"]) :]
            clip_transfers(task["layers"], own, board.overhead, board.pool_of, _floored)
            planned.append({"name": task["name"], "release": release, "layers": own})
    return {"tasks": planned}


def _place_all(
    board: _Board, pipelines: list[list[Document]], reader_of: dict[str, str], rng: random.Random
) -> list[list[Document]] | None:
    """Place each pipeline as one long network, and return the slots of each, or None if one does not fit."""
    step = board.ticks_per_ms // STEPS_PER_MS
    # For each task: a start from which data flows straight on to its chains' end, and after how long that recurs.
    # A producer tries to end at each such start of its reader.
    aligned: dict[str, tuple[int, int]] = {}
    placed = []
    for pipeline in pipelines:
        rate = pipeline[0]["rate"]
        period = board.period(rate)
        layers = [layer for task in pipeline for layer in task["layers"]]
        cycle = period
        if reader := reader_of.get(pipeline[-1]["name"]):
            start, recurs = aligned[reader]
            cycle = math.lcm(period, recurs)
            ends = list(range(start, start + cycle, recurs))
        else:
            ends = [rng.randrange(period // step) * step for _ in range(TRIES)]
        longest = board.ticks(_longest_response(pipeline[0])) - 2 * step  # the release is rounded down
        runs = [(run, end) for end in ends if (run := board.latest_run(layers, rate, end - longest, end))]
        if not runs:
            return None
        run, _ = min(runs, key=lambda found: found[1] - found[0].start)
        aligned[pipeline[0]["name"]] = (run.start, cycle)
        placed.append(board.reserve(run, layers, rate, run.start % period - run.start))
    return placed


def _longest_response(task: Document) -> float:
    """The time that a task's layers may span: at most its period, so that they cannot meet its next job."""
    period: float = 1000 / task["rate"]
    # A task with `min_gap` may wait a period for its turn, which leaves that much less of its deadline.
    deadline: float = task.get("deadline", period) - (period if "min_gap" in task else 0.0)
    return min(period, deadline)


def _set_release(leader: Document, slots: list[Document], wait: float) -> float:
    """Return the release of a pipeline. If it is fixed, and not left to the solver, write it into the first task.

    A fixed release comes before the first start by the fraction `wait` of what the deadline allows. So starting every
    task at its release does not give the planted schedule away.
    """
    first: float = slots[0]["start"]
    if not isinstance(leader["release"], float):
        return first
    spare = _longest_response(leader) - (slots[-1]["end"] - first) - 1 / STEPS_PER_MS
    release = max(0.0, _floored(first - wait * spare))
    leader["release"] = release
    return release


def _floored(time: float) -> float:
    """Round a time in ms down to whole steps, but not for the error of a float."""
    return math.floor(time * STEPS_PER_MS + FLOAT_ERROR) / STEPS_PER_MS
