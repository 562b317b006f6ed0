"""Random workloads with chains, and their schedules."""

import itertools
import random

import layerplan
from support.workloads import document, task


def random_pipeline(seed, zero_times=True):
    """A workload with chains that mixes every key that shapes a table, and a goal for it."""
    rng = random.Random(seed)
    engine = rng.choice([{}, {"segment_overhead": 0}, {"segment_overhead": 0.3}, {"max_segments": 6}])
    devices = [{"name": "cpu", "count": rng.choice([1, 2, 2, 3])}, "gpu", {"name": "dla"} | engine, "bus"]
    wide = {"both": ["dla", "gpu"], "heavy": ["gpu", "bus"], "copy": ["cpu0", "bus"], "slow": ["gpu"]}
    chosen = rng.sample(sorted(wide), rng.choice([0, 1, 2, 3]))
    devices += [{"name": name, "occupies": wide[name]} for name in chosen]
    names = ["cpu", "gpu", "dla", *chosen]

    def layer(index, zero_share):
        usable = rng.sample(names, rng.randint(1, 2))
        made = {"time": {device: 0 if rng.random() < zero_share else rng.randint(1, 20) / 10 for device in usable}}
        made["transfer"] = {device: rng.choice([0, 0.1, {rng.choice(names): 0.7}]) for device in usable}
        if rng.random() < 0.5:
            made["after"] = [f"l{before}" for before in range(index) if rng.random() < 0.4]
        return made

    key, values = rng.choice([("period", [10, 20, 20, 40]), ("period", [10, 15, 30]), ("rate", [90, 45, 30, 30])])
    count = rng.randint(2, 5)
    tasks = []
    for number in range(count):
        keys = {key: rng.choice(values), "release": rng.choice([0, 0, 3.5, 47, "auto", "auto"])}
        if tasks and rng.random() < 0.3:
            leader = rng.choice(tasks)
            keys = {key: leader[key], "after": [leader["name"]]} | rng.choice([{}, {}, {"release": 2}])
        keys["reads"] = [f"t{other}" for other in range(count) if rng.random() < (0.6 if other < number else 0.15)]
        keys |= {"weight": rng.choice([0, 1, 5])} | rng.choice([{}, {}, {"deadline": 60}])
        zero_share = rng.choice([0, 0.25, 0.25, 0.25, 1]) if zero_times else 0
        layers = [layer(index, zero_share) for index in range(rng.randint(1, 5))]
        tasks.append(task(f"t{number}", None, *layers) | keys)

    links = {each["name"]: each["reads"] + each.get("after", []) for each in tasks}
    paths = [[producer, reader] for reader, producers in links.items() for producer in dict.fromkeys(producers)]
    for path in rng.sample(paths, min(2, len(paths))):
        while links[path[0]] and len(path) < 5 and rng.random() < 0.8:
            path = [rng.choice(links[path[0]]), *path]
        paths += [path] if len(path) > 2 else []
    chains = [{"name": f"c{n}", "path": path, "weight": rng.choice([0, 0, 3])} for n, path in enumerate(paths)]
    if chains and rng.random() < 0.3:
        chains[-1][rng.choice(["max_age", "max_reaction"])] = rng.randint(15, 40) * len(paths[-1])
    goal = {"objective": rng.choice(["response", "response", "makespan", "margin"]), "per_job": rng.random() < 0.3}
    return document(*tasks, devices=devices, chains=chains), goal


def solved_pipelines(zero_times=True):
    """Each seed whose workload is valid and gets a schedule, with the document, the workload and the result."""
    for seed in itertools.count():
        made, goal = random_pipeline(seed, zero_times)
        try:
            problem = layerplan.Workload.model_validate(made)
        except ValueError as error:
            if "can take no time and read in a cycle" not in str(error):
                raise
            continue
        result = layerplan.solve(problem, "grasp", iterations=20, seed=seed, workers=1, **goal)
        if result.tasks and result.chains:
            yield seed, made, problem, result
