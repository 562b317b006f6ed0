"""Workloads shaped like real networks on real boards. docs/workbench.md gives the shapes and where they come from.

To *plant* is to fit a workload to a known valid schedule. A *robot* is a workload whose tasks feed each other, from
sensors to a controller. A *follower* is a task that runs `after` another, its *leader*. Times are in milliseconds.
"""

import math
import random
from typing import Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator
from typing_extensions import Self

from layerplan.core import limits
from layerplan.core.fields import Data
from layerplan.core.files.documents import Document
from layerplan.instances.scheduling import generated_board as boards
from layerplan.instances.scheduling import generated_robot as robots
from layerplan.instances.scheduling.generated_robot import NetworkOutline
from layerplan.instances.scheduling.planted_limits import tighten_limits
from layerplan.instances.scheduling.planting import plant
from layerplan.instances.scheduling.planting_backwards import plant_backwards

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
"""The fraction of tasks whose release is not 0, but somewhere in the first quarter of their period."""
UNSUPPORTED = 0.1
"""The fraction of layers that a device other than the gpu and cpu cannot run."""
MOST_OF_A_FRAME = 0.4
"""The most of a frame (the gcd of all periods) that a layer takes on the gpu, so that any two can share it."""
LARGEST_POOL = 64
"""The most members of a pool. The work of planting grows with the square of the number of devices."""
RECORDED_IF_GIVEN = {"cores", "dlas", "fallback", "chains", "chain_weight", "power", "memory", "slack"}
"""The parameters that a file's `recipe` lists only if they were given, so that files made without them never change."""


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
    cores: int = Field(default=0, ge=0, le=LARGEST_POOL, description="Make the cpu a pool of so many cores.")
    dlas: int = Field(default=0, ge=0, le=LARGEST_POOL, description="Make the dla a pool of so many.")
    fallback: bool = Field(default=False, description="Add a device that occupies the first dla and the gpu.")
    chains: int = Field(
        default=0, ge=0, description="Make a robot, with so many chains from a sensor to the controller."
    )
    chain_weight: float = Field(default=0.0, ge=0, le=1000, description="The weight of each chain's age.")
    power: bool = Field(
        default=False, description="Give the board and the layers watts, which a planted instance caps."
    )
    memory: bool = Field(default=False, description="Let each task use memory.")
    plant: bool = Field(default=False, description="Fit the instance to a known valid schedule, and record that.")
    slack: float = Field(
        default=0.02, ge=0, le=100, description="The share by which limits exceed the planted schedule's figures."
    )

    @model_serializer(mode="wrap")
    def _recipe(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Serialise the parameters, without those of `RECORDED_IF_GIVEN` that were not given."""
        left_out = RECORDED_IF_GIVEN - self.model_fields_set
        return {key: value for key, value in serialize(self).items() if key not in left_out}

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        limits.require_at_most(self.tasks * self.layers, limits.LAYERS, "layers")
        if self.plant and self.devices == 1 and (self.max_segments or self.segment_overhead):
            raise ValueError("a planted schedule needs one device without segments; ask for two or more")
        return self

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        """Check that the board has the devices, and the workload the tasks, that the other parameters need."""
        for key, device in ("cores", "cpu"), ("chains", "cpu"), ("dlas", "dla"), ("fallback", "dla"):
            needed = DEVICE_NAMES.index(device) + 1
            if getattr(self, key) and self.devices < needed:
                raise ValueError(f"{key}: the board has no {device}; ask for {needed} or more devices")
        if not self.chains:
            return self
        if self.tasks < self.chains + robots.CPU_TASKS:
            raise ValueError(
                "chains: a robot has a sensor for each chain, a planner and a controller; "
                f"ask for {self.chains + robots.CPU_TASKS} or more tasks"
            )
        if self.devices == 2 and (self.max_segments or self.segment_overhead):
            raise ValueError("chains: a robot's cpu cannot run segments; ask for 3 or more devices")
        return self


def generate(parameters: GeneratorParameters, seed: int, number: int) -> Document:
    """Generate a workload's document. The same parameters, seed and number always give the same one."""
    rng = random.Random(f"{seed}/{number}")

    def stream(name: str) -> random.Random:
        """Random numbers for one optional part, so that asking for it changes no other."""
        return random.Random(f"{name}/{seed}/{number}")

    names = [*DEVICE_NAMES, *(f"dsp{index}" for index in range(1, parameters.devices))][: parameters.devices]
    ranges = robots.SLOWDOWNS if parameters.chains else {}
    slowdown = {name: rng.uniform(*ranges.get(name, SLOWDOWNS)) if index else 1.0 for index, name in enumerate(names)}
    counts = {"cpu": parameters.cores, "dla": parameters.dlas}
    capacity = sum((counts.get(name) or 1) / factor for name, factor in slowdown.items())
    tasks = _tasks(parameters, _networks(parameters, stream("networks")), slowdown, capacity, rng)
    segment_keys = {key: value for key in ("max_segments", "segment_overhead") if (value := getattr(parameters, key))}
    devices: list[Document] = [*({"name": name} for name in names[:-1]), {"name": names[-1], **segment_keys}]
    document: Document = {"devices": devices, "tasks": tasks}
    if parameters.chains:
        document["chains"] = _make_robot(tasks, parameters, stream("robot"))
    else:
        _link(tasks, parameters, random.Random(rng.random()))
    boards.add_pools(devices, counts)
    if parameters.fallback:
        boards.add_fallback(devices, tasks, stream("fallback"))
    if parameters.power:
        boards.add_power(document, stream("power"))
    if parameters.memory:
        boards.add_memory(document, parameters.slack, stream("memory"))
    origin = {"planted": _plant(document, parameters, stream("planting"))} if parameters.plant else {}
    load = sum(layer["time"].get("gpu", 0) * task["rate"] / 1000 for task in tasks for layer in task["layers"])
    return document | {"origin": {"load": round(load / capacity, 4), **origin}}


def _networks(parameters: GeneratorParameters, rng: random.Random) -> list[NetworkOutline]:
    """Outline the tasks that are neural networks, which is all of them unless the workload is a robot."""
    rates = RATES[parameters.periods]
    if parameters.chains:
        return robots.draw_networks(parameters.tasks, parameters.chains, parameters.layers, rates, rng)
    return [
        NetworkOutline(f"net{index}", rates[index % len(rates)], parameters.layers, 1.0)
        for index in range(parameters.tasks)
    ]


def _tasks(
    parameters: GeneratorParameters,
    networks: list[NetworkOutline],
    slowdown: dict[str, float],
    capacity: float,
    rng: random.Random,
) -> list[dict[str, Any]]:
    """Share the load among the networks, and draw their layers. `capacity` is how many gpus the board is worth."""
    frame = 1000 / math.lcm(*(network.rate for network in networks))
    shares = [network.size * rng.lognormvariate(0, TASK_SPREAD) for network in networks]
    tasks = []
    for network, share in zip(networks, shares, strict=True):
        period = 1000 / network.rate
        work = parameters.load * capacity * share / sum(shares) * period
        release = round(rng.uniform(0, period / 4), 1) * (rng.random() < LATE_RELEASES)
        # The layers get their own generator, so that a sweep over the layers changes nothing else.
        layer_rng = random.Random(rng.random())
        layers = _layers(parameters, network.layers, slowdown, work, MOST_OF_A_FRAME * frame, layer_rng)
        task = {"name": network.name, "rate": network.rate, "release": release, "weight": rng.choice(WEIGHTS)}
        tasks.append(task | _deadline(parameters, network.rate) | {"layers": layers})
    return tasks


def _deadline(parameters: GeneratorParameters, rate: int) -> dict[str, float]:
    """A task's `deadline` key, unless it is the default."""
    return {} if parameters.deadline == 1 else {"deadline": round(parameters.deadline * (1000 / rate), 3)}


def _make_robot(tasks: list[dict[str, Any]], parameters: GeneratorParameters, rng: random.Random) -> list[Document]:
    """Add a planner and a controller to a robot's networks, link them all, and return the chains.

    Only sensors may be followers, and only those outside the chains may be sporadic.
    """
    sensors = [task for task in tasks if task["name"].startswith("sensor")]
    for sensor in sensors:
        robots.add_processing(sensor)
    tasks += [
        task | _deadline(parameters, task["rate"]) for task in robots.draw_cpu_tasks(RATES[parameters.periods], rng)
    ]
    readers = tasks[len(sensors) :]
    _link(sensors[: parameters.chains], parameters.model_copy(update={"sporadic": 0.0}), rng)
    _link(sensors[parameters.chains :], parameters, rng)
    _link(readers, parameters.model_copy(update={"sporadic": 0.0, "followers": 0.0}), rng)
    return robots.connect(sensors, readers, parameters.chains, parameters.chain_weight)


def _plant(document: Document, parameters: GeneratorParameters, rng: random.Random) -> Document:
    """Fit the workload and its limits to a valid schedule, and return that schedule."""
    # `plant` fills one frame (the gcd of all periods) after another, and knows no chains, pools or shared hardware.
    in_frames = not (parameters.chains or parameters.cores or parameters.dlas or parameters.fallback)
    planted = plant(document) if in_frames else plant_backwards(document, rng)
    if parameters.chains or parameters.power:
        tighten_limits(document, planted, parameters.slack)
    return planted


def _link(tasks: list[dict[str, Any]], parameters: GeneratorParameters, rng: random.Random) -> None:
    """Make followers, free releases and sporadic tasks, none of which changes the load."""
    for index, task in enumerate(tasks):
        follower_draw, free_draw, sporadic_draw = (rng.random() for _ in range(3))
        if index and follower_draw < parameters.followers:
            leader = tasks[index - 1]
            # The task takes its leader's rate, so its times are scaled to keep its load.
            for layer in task["layers"]:
                for times in layer["time"], layer["transfer"]:
                    times.update(
                        {device: round(time * task["rate"] / leader["rate"], 6) for device, time in times.items()}
                    )
            task.pop("deadline", None)
            task |= {key: leader[key] for key in ("rate", "deadline", "min_gap") if key in leader}
            task |= {"after": [leader["name"]], "release": None}
        elif sporadic_draw < parameters.sporadic:
            period = math.ceil(1e6 / task["rate"]) / 1000  # rounded up to whole microseconds
            # An arrival may wait a whole period for its reserved slot, so the deadline is longer by that much.
            task |= {"min_gap": 2 * period, "deadline": round((1 + parameters.deadline) * period, 3), "release": None}
        elif free_draw < parameters.free_releases:
            task["release"] = "auto"


def _layers(
    parameters: GeneratorParameters,
    count: int,
    slowdown: dict[str, float],
    work: float,
    longest: float,
    rng: random.Random,
) -> list[dict[str, Any]]:
    """Generate a network of `count` layers, which take about `work` on the gpu together and at most `longest` each."""
    sizes = [rng.lognormvariate(0, LAYER_SPREAD) for _ in range(count)]
    mean = min(work / count, longest)
    scale = work / sum(sizes)
    decimals = max(3, 2 - math.floor(math.log10(mean)))  # enough for three significant digits of the mean
    layers = []
    for index, size in enumerate(sizes):
        on_gpu = min(size * scale, longest)
        # Positions 0 and 1 are the gpu and the cpu, which can run every layer.
        time = {
            device: round(on_gpu * (factor * rng.lognormvariate(0, DEVICE_SPREAD) if position else 1), decimals)
            for position, (device, factor) in enumerate(slowdown.items())
            if position < 2 or rng.random() >= UNSUPPORTED
        }
        # Activations shrink with depth, and transfers with them: from 1.6 times their mean to about 0.4 times.
        delay = parameters.transfer * mean * (1.6 - 1.2 * index / count) * rng.lognormvariate(0, TASK_SPREAD)
        transfer = {device: round(delay * rng.uniform(0.8, 1.2), decimals) for device in time}
        layers.append({"name": f"l{index}", "time": time, "transfer": transfer if delay and len(slowdown) > 1 else {}})
    _branch(layers, parameters.branching, rng)
    return layers


def _branch(layers: list[dict[str, Any]], chance: float, rng: random.Random) -> None:
    """Turn some runs of consecutive layers into a fork, two branches of one to three layers, and a join."""
    fork = 0
    while fork < len(layers):
        second = fork + 1 + rng.randint(1, 3)  # where the second branch begins
        join = second + rng.randint(1, 3)
        if rng.random() < chance and join < len(layers):
            layers[second]["after"] = [layers[fork]["name"]]
            layers[join]["after"] = [layers[second - 1]["name"], layers[join - 1]["name"]]
            fork = join
        else:
            fork += 1
