"""A dispatcher, simulated from a workload's document and its exported CSV table alone.

Each device runs its rows in the table's order. A row is opaque: it needs all its inputs when it starts, and its
outputs appear when it ends. It starts at its time in the table, or later if its device or its inputs are not ready.
"""

import csv
import graphlib
import math
import random
from collections import defaultdict

from support.brute_force import transfer
from support.workloads import document, task

CYCLES = 3


def random_workload(seed):
    """A workload with segments, branches, followers and zero times, and a goal for it. Periods are whole numbers."""
    rng = random.Random(seed)
    names = ["cpu", "gpu", "dla"]

    def layer(index):
        usable = rng.sample(names, rng.randint(1, 2))
        made = {"time": {device: 0 if rng.random() < 0.25 else rng.randint(1, 20) / 10 for device in usable}}
        made["transfer"] = {device: rng.choice([0, 0.1, {rng.choice(names): 0.7}]) for device in usable}
        if rng.random() < 0.5:
            made["after"] = [f"l{before}" for before in range(index) if rng.random() < 0.4]
        return made

    tasks = []
    for number in range(rng.randint(2, 4)):
        period = rng.choice([10, 20, 20, 40])
        keys = {"release": rng.choice([0, 0, 3.5, 17, "auto"]), "weight": rng.choice([0, 1, 5])}
        if tasks and rng.random() < 0.35:
            period = tasks[-1]["period"]
            keys = {"after": [tasks[-1]["name"]]}
        keys["deadline"] = period * rng.choice([1, 1, 2])
        tasks.append(task(f"t{number}", period, *map(layer, range(rng.randint(1, 6))), **keys))
    engine = {"name": "dla"} | rng.choice([{"segment_overhead": 0}, {"segment_overhead": 0.3}, {"max_segments": 5}])
    second = {"name": "gpu", "segment_overhead": 0} if rng.random() < 0.3 else "gpu"
    goal = {"objective": rng.choice(["response", "response", "makespan", "margin"]), "per_job": rng.random() < 0.3}
    return document(*tasks, devices=["cpu", second, engine]), goal


def simulate(workload, table):
    """Run the table for a few hyperperiods, and return the longest response by task and job.

    A deadlock raises `graphlib.CycleError`.
    """
    with table.open() as file:
        rows = list(csv.DictReader(file))
    tasks = {each["name"]: each for each in workload["tasks"]}
    cycle = math.lcm(*(each["period"] for each in tasks.values()))
    overheads = {
        each["name"]: each.get("segment_overhead", 0) for each in workload["devices"] if isinstance(each, dict)
    }
    span = [range(int(row["first_layer"][1:]), int(row["last_layer"][1:]) + 1) for row in rows]
    where = [row["device"] or row["placed_on"] for row in rows]
    row_of = {
        (row["task"], row["job"], layer): position for position, row in enumerate(rows) for layer in span[position]
    }

    # A launch is a row and the hyperperiod in which its job was released. Each waits for others, plus a delay.
    waits = defaultdict(list)
    for number, row in enumerate(rows):
        own = tasks[row["task"]]
        inputs = [(int(other), 0) for other in row["waits_for"].split()]
        inputs += [
            (position, 0)
            for position, other in enumerate(rows)
            if other["task"] in own.get("after", []) and other["job"] == row["job"]
        ]
        for index in span[number]:
            layer = own["layers"][index]
            for name in layer.get("after", [f"l{index - 1}"] if index else []):
                source = row_of[row["task"], row["job"], int(name[1:])]
                if source != number:
                    inputs.append((source, transfer(layer, where[source], where[number])))
        for released in range(CYCLES):
            waits[number, released] += [((source, released), delay) for source, delay in inputs]
    previous = {}
    for now in range(CYCLES + max(int(row["lap"]) for row in rows)):
        for number, row in enumerate(rows):
            released = now - int(row["lap"])
            if row["device"] and 0 <= released < CYCLES:
                waits[number, released] += [(previous[row["device"]], 0)] if row["device"] in previous else []
                previous[row["device"]] = number, released

    ends = {}
    responses = defaultdict(float)
    order = graphlib.TopologicalSorter({launch: [other for other, _ in own] for launch, own in waits.items()})
    for number, released in order.static_order():
        row = rows[number]
        work = overheads.get(where[number], 0)
        work += sum(tasks[row["task"]]["layers"][index]["time"][where[number]] for index in span[number])
        assert row["device"] or not work
        planned = float(row["start"]) + (released + int(row["lap"])) * cycle
        ends[number, released] = (
            max([planned, *(ends[other] + delay for other, delay in waits[number, released])]) + work
        )
        job = row["task"], int(row["job"])
        responses[job] = max(responses[job], ends[number, released] - released * cycle - float(row["release"]))
    return responses
