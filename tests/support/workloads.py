"""Short ways to write workloads in tests."""

import random

from layerplan import Workload


def task(name, period, *layers, **keys):
    """A task's document. Each layer is its times by device, or a whole layer without a name."""
    whole = [layer if "time" in layer else {"time": layer} for layer in layers]
    named = [{"name": f"l{index}"} | layer for index, layer in enumerate(whole)]
    return {"name": name, "layers": named} | ({"period": period} if period else {}) | keys


def document(*tasks, **keys):
    """A workload's document, whose devices are those that the layers name."""
    devices = sorted({device for each in tasks for layer in each["layers"] for device in layer.get("time", {})})
    return {"devices": devices or ["cpu"], "tasks": list(tasks)} | keys


def workload(*tasks, **keys):
    """A validated workload of these tasks."""
    return Workload.model_validate(document(*tasks, **keys))


def tiny_document(seed):
    """A workload small enough for brute force, in whole numbers, with every basic feature and often no schedule."""
    rng = random.Random(seed)
    devices = ["a", "b"]

    def layer(index):
        usable = rng.choice([devices, devices, ["a"], ["b"]])
        made = {"time": {device: rng.choice([0, 1, 1, 2, 2, 3]) for device in usable}}
        made["transfer"] = rng.choice([{}, {"a": 1, "b": 2}, {"a": {"b": 1}}])
        if rng.random() < 0.3:
            made["after"] = [f"l{before}" for before in range(index) if rng.random() < 0.5]
        return made

    tasks = []
    for index in range(rng.choice([1, 2, 3, 3])):
        period = rng.choice([4, 4, 6, 8, 8, 12])
        keys = {"release": rng.choice([0, 0, 1, 5]), "weight": rng.choice([0, 1, 1, 2, 5])}
        keys["deadline"] = rng.choice([period, period, period - 1, period + 3])
        tasks.append(task(f"t{index}", period, *map(layer, range(rng.randint(1, 3))), **keys))
    return document(*tasks, devices=devices)


def tiny_mixed_case(seed):
    """A tiny workload that mixes segments, followers, free releases and sporadic tasks, and a goal for it."""
    rng = random.Random(-seed)
    made = tiny_document(seed)
    goal = {"objective": rng.choice(["response", "response", "makespan"]), "per_job": rng.random() < 0.3}
    engine = rng.choice([{}, {"max_segments": rng.randint(0, 3)}, {"segment_overhead": rng.randint(0, 1)}])
    made["devices"] = ["a", {"name": "b", **engine} if engine else "b"]
    if goal["per_job"]:
        made["tasks"] = made["tasks"][:2]
    for index, each in enumerate(made["tasks"]):
        if goal["per_job"]:
            each |= {
                "period": 4 * (index + 1),
                "deadline": rng.choice([4, 6, 8]),
                "layers": each["layers"][: 2 + index],
            }
        leader = made["tasks"][index - 1]
        feature = rng.random()
        if index and feature < 0.3:
            each |= {"after": [leader["name"]], "period": leader["period"], "deadline": leader["deadline"] + 3}
            each |= {"min_gap": leader["min_gap"]} if "min_gap" in leader else {}
            if "min_gap" in leader or rng.random() < 0.7:
                del each["release"]
        elif 0.3 <= feature < 0.5:
            each["release"] = "auto"
        elif 0.5 <= feature < 0.65:
            each |= {"min_gap": each["period"] + 1, "deadline": each["deadline"] + each["period"]}
            del each["release"]
    return made, goal


def tiny_branching_case(seed):
    """A tiny workload whose networks fork and join inside segments, and a goal for it."""
    rng = random.Random(seed)
    per_job = rng.random() < 0.4

    def layer(index):
        usable = rng.choice([["a", "b"], ["a"], ["b"], ["b"]])
        made = {"time": {device: rng.choice([0, 1, 1, 2]) for device in usable}}
        made["transfer"] = rng.choice([{}, {"a": 1, "b": 1}])
        return made | {"after": [f"l{before}" for before in range(index) if rng.random() < 0.5]}

    first = task("t0", 4, *map(layer, range(3 if per_job else rng.randint(3, 5))), deadline=rng.randint(4, 7))
    second = task("t1", 8, layer(0), release=rng.randint(0, 3), weight=rng.choice([1, 3]), deadline=rng.randint(2, 5))
    devices = [rng.choice(["a", "a", {"name": "a", "segment_overhead": 0}]), {"name": "b", "segment_overhead": 0}]
    return document(first if per_job else first | {"period": 8}, second, devices=devices), {"per_job": per_job}


def tiny_robot_case(seed):
    """A tiny workload that mixes chains, a pool, shared hardware and power with the other keys, and a goal for it."""
    rng = random.Random(seed)
    goal = {"objective": rng.choice(["response", "response", "makespan", "power"]), "per_job": rng.random() < 0.25}
    engine = rng.choice([{}, {}, {"max_segments": rng.randint(1, 2)}, {"segment_overhead": 1}])
    devices = [
        {"name": "a", "count": rng.choice([1, 2, 2]), "power": rng.choice([1, 2])},
        {"name": "b", "power": rng.choice([0, 5])} | engine,
        {"name": "c", "occupies": rng.choice([["b"], ["a0", "b"], ["a0"]]), "power": rng.choice([1, 8])},
    ]

    def layer(index):
        usable = rng.sample(["a", "a0", "b", "c"], rng.randint(1, 2))
        made = {"time": {device: rng.choice([1, 1, 2, 2, 3] + [0] * index) for device in usable}}
        made["transfer"] = rng.choice([{}, {}, {"a": 1}, {"b": {"a": 1}, "c": 1}])
        made |= {"power": {usable[0]: rng.randint(0, 6)}} if rng.random() < 0.2 else {}
        return made | ({"after": []} if rng.random() < 0.2 else {})

    tasks = []
    sizes = rng.choice([[1, 1], [1, 2]] if goal["per_job"] else [[2, 2], [1, 2], [1, 1, 1], [1, 1, 1], [2, 1, 1]])
    for index, size in enumerate(sizes):
        period = rng.choice([4, 8] if goal["per_job"] else [4, 6, 8, 8, 8, 12])
        keys = {"release": rng.choice([0, 0, 1, 5, "auto"]), "reads": [f"t{index - 1}"] if index else []}
        if index and rng.random() < 0.2:
            period = tasks[-1]["period"]
            keys = {"after": [f"t{index - 1}"]}
        keys |= {"weight": rng.choice([0, 1, 1, 5]), "deadline": period + rng.choice([0, 0, -1, 2])}
        tasks.append(task(f"t{index}", period, *map(layer, range(size)), **keys))
    names = [each["name"] for each in tasks]
    paths = [rng.choice([names, names, names[:2], names[-2:]])]
    if rng.random() < 0.3:  # feedback, from the last task to the first
        tasks[0]["reads"] = [names[-1]]
        paths.append(rng.choice([[names[-1], "t0"], [*names, "t0"]]))
    chains = []
    for path in paths[: rng.choice([0, 2, 2, 2, 2, 2])]:
        limit = rng.choice(
            [{}, {"max_age": rng.randint(2, 6) * len(path)}, {"max_reaction": rng.randint(5, 9) * len(path)}]
        )
        chains.append({"name": f"c{len(chains)}", "path": path, "weight": rng.choice([0, 1, 3])} | limit)
    tasks[0]["uses"] = {"power": rng.choice([0, 0.5])}
    capacity = {"power": rng.choice([3, 4, 5, 6])} if rng.random() < 0.35 else {}
    return document(*tasks, devices=devices, chains=chains, capacity=capacity, idle_power=rng.choice([0, 1])), goal


def written_out(made):
    """A document with its pools written out member by member."""
    pools = {each["name"]: each["count"] for each in made["devices"] if isinstance(each, dict) and "count" in each}

    def names(name):
        return [f"{name}{number}" for number in range(pools[name])] if name in pools else [name]

    def table(given):
        pools_first = sorted(given.items(), key=lambda entry: entry[0] not in pools)
        return {
            name: table(value) if isinstance(value, dict) else value
            for key, value in pools_first
            for name in names(key)
        }

    def layer(given):
        return given | {key: table(given[key]) for key in ("time", "transfer", "power") if key in given}

    listed = [each if isinstance(each, dict) else {"name": each} for each in made["devices"]]
    devices = [
        {key: value for key, value in each.items() if key != "count"} | {"name": name}
        for each in listed
        for name in names(each["name"])
    ]
    tasks = [each | {"layers": list(map(layer, each["layers"]))} for each in made["tasks"]]
    return made | {"devices": devices, "tasks": tasks}


def schedule_of(**slots):
    """A result's document, from each task's list of a device and a start for each layer."""
    return {
        "tasks": [
            {"name": name, "layers": [{"name": f"l{n}", "device": at, "start": t} for n, (at, t) in enumerate(own)]}
            for name, own in slots.items()
        ]
    }
