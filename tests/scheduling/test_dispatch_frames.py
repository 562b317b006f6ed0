"""No frame that goes through an exported table is older than the result says. `--cases 2000` runs the whole study."""

import itertools
import random
from collections import Counter

import pytest

import layerplan
from support.frames import TOLERANCE, Dispatcher
from support.workloads import document, task

SLACK = 10 * TOLERANCE


def random_pipeline(seed):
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
        zero_share = rng.choice([0, 0.25, 0.25, 0.25, 1])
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


def solved_pipelines():
    """Each seed whose workload is valid and gets a schedule, with the document, the workload and the result."""
    for seed in itertools.count():
        made, goal = random_pipeline(seed)
        try:
            problem = layerplan.Workload.model_validate(made)
        except ValueError as error:
            if "can take no time and read in a cycle" not in str(error):
                raise
            continue
        result = layerplan.solve(problem, "grasp", iterations=20, seed=seed, workers=1, **goal)
        if result.tasks and result.chains:
            yield seed, made, problem, result


def too_old(dispatcher, runs, result):
    """The chains on which a frame had a larger age or reaction than the result states."""
    found = dispatcher.latencies(runs)
    return [x.name for x in result.chains if found[x.name][0] > x.age + SLACK or found[x.name][1] > x.reaction + SLACK]


def features_of(made, result, dispatcher):
    """What a case exercises."""
    rows = dispatcher.rows
    reads = [entry.split(":") for row in rows for entry in row.get("reads_from", "").split()]
    return {
        "margin": result.objective_name == "margin",
        "per job": any(entry.jobs for entry in result.tasks),
        "cycle": any(len(set(chain["path"])) < len(chain["path"]) for chain in made["chains"]),
        "after": any("after" in each for each in made["tasks"]),
        "reads an earlier hyperperiod": any(back != "0" for _, back in reads),
        "reads a row without time": any(not rows[int(row)]["device"] for row, _ in reads),
        "reads in a later lap": any(row.get("reads_from") and row["lap"] != "0" for row in rows),
        "shares hardware": any(row.get("freed_by") for row in rows),
    }


@pytest.mark.slow
def test_no_frame_is_older_than_the_result_says(cases, tmp_path):
    table = tmp_path / "table.csv"
    seen = Counter()
    for seed, made, problem, result in itertools.islice(solved_pipelines(), cases or 60):
        rng = random.Random(seed)
        assert layerplan.export(problem, table, result).valid, seed
        assert layerplan.check(problem, table).violations == [], seed
        dispatcher = Dispatcher(made, table)

        as_planned = dispatcher.run(early=False)
        assert all(run.start <= run.planned_start + SLACK for run in as_planned), seed
        stated = {x.name: pytest.approx((x.age, x.reaction), abs=SLACK) for x in result.chains}
        assert dispatcher.latencies(as_planned) == stated, seed

        def sooner(rng=rng):
            return rng.choice([1, 0.01, rng.uniform(0.01, 1)])

        for early, share in (True, lambda: 1), (True, sooner), (True, sooner), (False, sooner):
            runs = dispatcher.run(early=early, share=share)
            assert too_old(dispatcher, runs, result) == [], seed
            assert dispatcher.overlaps(runs) == [], seed
        overrunning = dispatcher.run(early=True, share=lambda rng=rng: rng.uniform(0.01, 4))
        assert dispatcher.overlaps(overrunning) == [], seed

        # The same judge must catch a dispatcher that overlooks either column.
        careless = Dispatcher(made, table, ignoring="reads_from")
        seen["too old without reads_from"] += bool(too_old(careless, careless.run(early=True), result))
        careless = Dispatcher(made, table, ignoring="freed_by")
        seen["overlaps without freed_by"] += bool(careless.overlaps(careless.run(early=True)))
        seen.update(features_of(made, result, dispatcher), tables=1, chains=len(result.chains))
    print(dict(seen))
    assert min(seen.values()) > seen["tables"] / 20
