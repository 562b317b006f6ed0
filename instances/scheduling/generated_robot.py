"""The shape of a generated robot: sensors feed fusion tasks or the planner, and the planner feeds the controller.

One other task reads each task's output, so the tasks form a tree with the controller at its root. A *chain* is the path
from a sensor to the controller, with a limit on how long data takes along it. Only the first few sensors have one.
"""

import itertools
import random
from typing import Any, NamedTuple

from layerplan.core.files.documents import Document
from layerplan.instances.scheduling.generated_board import rounded

CPU_TASKS = 2
"""The planner and the controller, which are not networks and run on the cpu alone."""
NETWORKS_PER_FUSION = 4
"""One in so many networks is a fusion task, and the others are sensors."""
FUSION_SIZE = 0.5
"""A fusion task's layers and load, against a sensor's."""
LAYER_COUNTS = (0.5, 1.5)
"""The range of a network's number of layers, as a multiple of the mean."""
SLOWDOWNS = {"cpu": (8.0, 14.0), "dla": (1.6, 2.6)}
"""The range of a device's mean time on a network, as a multiple of the gpu's. The cpu is one core."""
PREPROCESSING_SLOWDOWN = 3.0
"""The same for a sensor's first layer on the cpu. It resizes the input, which no accelerator but the gpu can do."""
PLANNER_LAYERS = 3
PLANNER_LOADS = (0.15, 0.35)
"""The range of the fraction of its period that the planner takes."""
CONTROL_LOADS = (0.04, 0.12)
"""The same for the controller."""
CORE_TRANSFER = 0.05
"""The delay in ms when the planner moves from one core to another."""
CHAINS_PER_REACTION = 3
"""One in so many chains limits its reaction, and the others limit their age."""


class NetworkOutline(NamedTuple):
    """The outline of a task whose layers are yet to be drawn."""

    name: str
    rate: int
    layers: int
    size: float
    """The task's mean load, against that of an ordinary one."""


def draw_networks(
    tasks: int, chains: int, layers: int, rates: tuple[int, ...], rng: random.Random
) -> list[NetworkOutline]:
    """Outline the sensors and then the fusion tasks. `rates` fall, and no chain's sensor gets the slowest of them."""
    fusions = min((tasks - CPU_TASKS) // NETWORKS_PER_FUSION, tasks - CPU_TASKS - chains)
    chain_rates = itertools.cycle(rng.sample(rates[:-1], len(rates) - 1))

    def network(name: str, rate: int, size: float) -> NetworkOutline:
        return NetworkOutline(name, rate, max(1, round(layers * size * rng.uniform(*LAYER_COUNTS))), size)

    sensors = [
        network(f"sensor{index}", next(chain_rates) if index < chains else rng.choice(rates), 1.0)
        for index in range(tasks - CPU_TASKS - fusions)
    ]
    return sensors + [network(f"fusion{index}", rng.choice(rates[:2]), FUSION_SIZE) for index in range(fusions)]


def add_processing(sensor: dict[str, Any]) -> None:
    """Make a sensor's first layer preprocessing, for the cpu or gpu, and its last postprocessing, for the cpu."""
    if len(sensor["layers"]) < 3:
        return
    first = sensor["layers"][0]
    last = sensor["layers"][-1]
    first["time"] = {"gpu": first["time"]["gpu"], "cpu": rounded(first["time"]["gpu"] * PREPROCESSING_SLOWDOWN)}
    last["time"] = {"cpu": last["time"]["gpu"]}
    for layer in first, last:
        layer["transfer"] = {device: time for device, time in layer["transfer"].items() if device in layer["time"]}


def draw_cpu_tasks(rates: tuple[int, ...], rng: random.Random) -> list[dict[str, Any]]:
    """Draw the planner, and the controller, which runs twice as often as the fastest sensor."""

    def task(name: str, rate: int, layers: int, loads: tuple[float, float]) -> dict[str, Any]:
        sizes = [rng.uniform(1, 2) for _ in range(layers)]
        scale = rng.uniform(*loads) * 1000 / rate / sum(sizes)
        drawn = [
            {"name": f"l{index}", "time": {"cpu": rounded(size * scale)}, "transfer": {"cpu": CORE_TRANSFER}}
            for index, size in enumerate(sizes)
        ]
        return {"name": name, "rate": rate, "release": 0.0, "weight": 1, "layers": drawn}

    planner = task("planner", rng.choice(rates[:-1]), PLANNER_LAYERS, PLANNER_LOADS)
    return [planner, task("control", 2 * rates[0], 1, CONTROL_LOADS)]


def connect(sensors: list[dict[str, Any]], readers: list[dict[str, Any]], chains: int, weight: float) -> list[Document]:
    """Fill in each task's `reads`, and return the chains.

    `readers` are the fusion tasks, the planner and the controller. A chain's limit is the classic one for tasks that
    are not aligned: the sum of their periods.
    """
    *fusions, planner, control = readers
    links = [
        *zip(sensors, itertools.cycle([*fusions, planner])),
        *((fusion, planner) for fusion in fusions),
        (planner, control),
    ]
    reader_of = {producer["name"]: reader for producer, reader in links}
    for producer, reader in links:
        reader.setdefault("reads", []).append(producer["name"])
    drawn = []
    for index, sensor in enumerate(sensors[:chains]):
        path = [sensor]
        while path[-1] is not control:
            path.append(reader_of[path[-1]["name"]])
        age = sum(1000 / task["rate"] for task in path)
        limit = {"max_age": round(age, 3)}
        if (index + 1) % CHAINS_PER_REACTION == 0:  # a reaction lasts one output longer than an age
            limit = {"max_reaction": round(age + 1000 / control["rate"], 3)}
        drawn.append({"name": f"chain{index}", "path": [task["name"] for task in path], "weight": weight, **limit})
    return drawn
