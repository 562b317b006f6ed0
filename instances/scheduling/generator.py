"""Workloads shaped like real networks on real boards. docs/workbench.md gives the shapes and where they come from."""

import math
import random
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from layerplan.core import limits
from layerplan.core.fields import Data
from layerplan.core.files.documents import Document
from layerplan.instances.scheduling.planting import plant

RATES = {"harmonic": (40, 20, 10, 5), "camera": (30, 15, 10, 5), "mixed": (50, 25, 20, 10)}
WEIGHTS = (1, 1, 2, 4)
"""The values from which a task's weight is drawn. The weight 1 is listed twice, to make it twice as likely."""
DEVICE_NAMES = ("gpu", "cpu", "dla", "npu")
SLOWDOWNS = (1.2, 4.0)
"""The range of a device's mean time, as a multiple of the gpu's."""
LAYER_SPREAD = 0.6
"""The standard deviation of the logarithms of a network's layer times. A larger value makes the layers less alike."""
DEVICE_SPREAD = 0.25
"""The same for one layer's times on different devices. A larger value makes the choice of device matter more."""
TASK_SPREAD = 0.4
"""The same for the tasks' loads, and for the layers' transfers."""
LATE_RELEASES = 0.3
"""The share of tasks whose release is not 0, but somewhere in the first quarter of their period."""
UNSUPPORTED = 0.1
"""The share of layers that a device other than the gpu and cpu cannot run."""
MOST_OF_A_FRAME = 0.4
"""The most of a frame (the gcd of all periods) that a layer takes on the gpu, so that any two can share it."""


class GeneratorParameters(Data):
    """The size and the shape of a generated workload."""

    tasks: int = Field(default=4, ge=1, le=limits.TASKS, description="Networks on the board.")
    layers: int = Field(default=12, ge=1, description="Layers in each network.")
    devices: int = Field(default=2, ge=1, le=16, description="gpu, cpu, dla, npu, and so on.")
    load: float = Field(default=0.55, gt=0, le=10, description="The work as a share of all devices' capacity.")
    periods: Literal["harmonic", "camera", "mixed"] = Field(
        default="harmonic", description="harmonic (40, 20, 10, 5 Hz), camera (30, 15, 10, 5) or mixed (50, 25, 20, 10)."
    )
    transfer: float = Field(default=0.3, ge=0, le=100, description="The mean transfer, against the mean layer's time.")
    deadline: float = Field(default=1.0, ge=0.01, le=10, description="Deadlines as a share of the period.")
    branching: float = Field(default=0.0, ge=0, le=1, description="The chance that a layer opens two branches.")
    max_segments: int = Field(default=0, ge=0, description="A cap on the last device's segments, or 0 for none.")
    segment_overhead: float = Field(default=0.0, ge=0, le=1000, description="On the last device, in ms.")
    followers: float = Field(default=0.0, ge=0, le=1, description="The chance that a task is after the one above.")
    free_releases: float = Field(default=0.0, ge=0, le=1, description="The chance that a task has `release: auto`.")
    sporadic: float = Field(default=0.0, ge=0, le=1, description="The chance that a task has a `min_gap`.")
    plant: bool = Field(default=False, description="Fit the instance to a known valid schedule, and record that.")

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        limits.require_at_most(self.tasks * self.layers, limits.LAYERS, "layers")
        if self.plant and self.devices == 1 and (self.max_segments or self.segment_overhead):
            raise ValueError("a planted schedule needs one device without segments; ask for two or more")
        return self


def generate(parameters: GeneratorParameters, seed: int, number: int) -> Document:
    """Generate a workload's document. The same parameters, seed and number always give the same one."""
    rng = random.Random(f"{seed}/{number}")
    names = [*DEVICE_NAMES, *(f"dsp{index}" for index in range(1, parameters.devices))][: parameters.devices]
    slowdown = {name: rng.uniform(*SLOWDOWNS) if index else 1.0 for index, name in enumerate(names)}
    family = RATES[parameters.periods]
    rates = [family[index % len(family)] for index in range(parameters.tasks)]
    frame = 1000 / math.lcm(*rates)
    shares = [rng.lognormvariate(0, TASK_SPREAD) for _ in rates]
    capacity = sum(1 / factor for factor in slowdown.values())
    tasks = []
    for index, (rate, share) in enumerate(zip(rates, shares, strict=True)):
        period = 1000 / rate
        work = parameters.load * capacity * share / sum(shares) * period
        release = round(rng.uniform(0, period / 4), 1) * (rng.random() < LATE_RELEASES)
        # The layers get their own generator, so that a sweep over the layers changes nothing else.
        layers = _layers(parameters, slowdown, work, MOST_OF_A_FRAME * frame, random.Random(rng.random()))
        task = {"name": f"net{index}", "rate": rate, "release": release, "weight": rng.choice(WEIGHTS)}
        if parameters.deadline != 1:
            task["deadline"] = round(parameters.deadline * period, 3)
        tasks.append(task | {"layers": layers})
    engine = {key: value for key in ("max_segments", "segment_overhead") if (value := getattr(parameters, key))}
    document: Document = {"devices": [*names[:-1], {"name": names[-1], **engine}], "tasks": tasks}
    _link(tasks, parameters, random.Random(rng.random()))
    origin = {"planted": plant(document)} if parameters.plant else {}
    load = sum(layer["time"]["gpu"] * task["rate"] / 1000 for task in document["tasks"] for layer in task["layers"])
    return document | {"origin": {"load": round(load / capacity, 4), **origin}}


def _link(tasks: list[dict[str, Any]], parameters: GeneratorParameters, rng: random.Random) -> None:
    """Make followers, free releases and sporadic tasks, none of which changes the load."""
    for index, task in enumerate(tasks):
        follows, free, sporadic = (rng.random() for _ in range(3))
        if index and follows < parameters.followers:
            leader = tasks[index - 1]
            for layer in task["layers"]:
                for times in layer["time"], layer["transfer"]:
                    times.update(
                        {device: round(time * task["rate"] / leader["rate"], 6) for device, time in times.items()}
                    )
            task.pop("deadline", None)
            task |= {key: leader[key] for key in ("rate", "deadline", "min_gap") if key in leader}
            task |= {"after": [leader["name"]], "release": None}
        elif sporadic < parameters.sporadic:
            period = math.ceil(1e6 / task["rate"]) / 1000
            task |= {"min_gap": 2 * period, "deadline": round((1 + parameters.deadline) * period, 3), "release": None}
        elif free < parameters.free_releases:
            task["release"] = "auto"


def _layers(
    parameters: GeneratorParameters, slowdown: dict[str, float], work: float, longest: float, rng: random.Random
) -> list[dict[str, Any]]:
    """Generate one network, whose layers take about `work` on the gpu together and at most `longest` each."""
    sizes = [rng.lognormvariate(0, LAYER_SPREAD) for _ in range(parameters.layers)]
    mean = min(work / parameters.layers, longest)
    scale = work / sum(sizes)
    decimals = max(3, 2 - math.floor(math.log10(mean)))
    layers = []
    for index, size in enumerate(sizes):
        on_gpu = min(size * scale, longest)
        time = {
            device: round(on_gpu * (factor * rng.lognormvariate(0, DEVICE_SPREAD) if position else 1), decimals)
            for position, (device, factor) in enumerate(slowdown.items())
            if position < 2 or rng.random() >= UNSUPPORTED
        }
        # Activations shrink with depth, and transfers with them.
        delay = (
            parameters.transfer * mean * (1.6 - 1.2 * index / parameters.layers) * rng.lognormvariate(0, TASK_SPREAD)
        )
        transfer = {device: round(delay * rng.uniform(0.8, 1.2), decimals) for device in time}
        layers.append({"name": f"l{index}", "time": time, "transfer": transfer if delay and len(slowdown) > 1 else {}})
    _branch(layers, parameters.branching, rng)
    return layers


def _branch(layers: list[dict[str, Any]], chance: float, rng: random.Random) -> None:
    """Turn stretches of the chain into a fork, two branches of one to three layers, and a join."""
    fork = 0
    while fork < len(layers):
        second = fork + 1 + rng.randint(1, 3)
        join = second + rng.randint(1, 3)
        if rng.random() < chance and join < len(layers):
            layers[second]["after"] = [layers[fork]["name"]]
            layers[join]["after"] = [layers[second - 1]["name"], layers[join - 1]["name"]]
            fork = join
        else:
            fork += 1
