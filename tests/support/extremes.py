"""Small problems whose numbers lie far apart, on which floating point is most likely to give a false proof."""

import random

from layerplan import Mapping
from support.mappings import random_mapping
from support.workloads import document, task

DAY = 86_400_000
"""In ms. No time in a workload may be longer."""
LONG_PERIODS = (100, 1000, 60_000, 600_000, 3_600_000, DAY)
"""In ms. Beside a period of 0.05 ms, the last is nine orders of magnitude away."""


def _digits(value, count=3):
    return float(f"{value:.{count}g}")


def extreme_workload(seed):
    """A workload and a goal: quick tasks that contend for two devices, beside one or two that run rarely."""
    rng = random.Random(seed)
    base = rng.choice([0.05, 1, 1, 10])
    heaviest = rng.choice([0, 2, 9])
    digits = rng.choice([2, 3, 3, 9])

    def layers(scale):
        made = []
        for index in range(rng.randint(1, 3)):
            size = scale * (10 ** rng.uniform(-6, -1) if rng.random() < 0.1 else 1)
            usable = rng.choice([["a", "b"], ["a", "b"], ["a"], ["b"]])
            layer = {"time": {device: _digits(size * rng.uniform(0.02, 0.22), digits) for device in usable}}
            if rng.random() < 0.3:
                layer["transfer"] = {rng.choice(usable): _digits(size * rng.uniform(0, 0.05), digits)}
            if rng.random() < 0.2:
                layer["after"] = [f"l{before}" for before in range(index) if rng.random() < 0.5]
            made.append(layer)
        return made

    def keys(period, scale):
        made = {"weight": rng.choice([0, 1, 1, 5, round(10 ** rng.uniform(0, heaviest)), 10**heaviest])}
        if rng.random() < 0.3:
            made["release"] = "auto"
        elif rng.random() < 0.2:
            made["release"] = min(_digits(rng.uniform(0, period)), DAY)
        if rng.random() < 0.4:
            made["deadline"] = min(_digits(scale * rng.uniform(0.3, 1.2)), DAY)
        return made

    tasks = []
    for number in range(rng.randint(2, 4)):
        period = base * rng.choice([1, 1, 2, 4])
        tasks.append(task(f"quick{number}", period, *layers(base), **keys(period, period)))
    for number in range(rng.choice([1, 1, 2])):
        period = rng.choice(LONG_PERIODS)
        if rng.random() < 0.2:  # long layers too, on a device of their own
            own = [{"c": _digits(period * rng.uniform(0.001, 0.3), digits)}, *layers(base)[:1]]
        else:
            own = layers(base)
        tasks.append(task(f"rare{number}", period, *own, **keys(period, period)))
    rng.shuffle(tasks)
    second = {"name": "b", "segment_overhead": _digits(0.01 * base)} if rng.random() < 0.2 else "b"
    return document(*tasks, devices=["a", second, "c"]), {"objective": rng.choice(["response"] * 4 + ["makespan"])}


def _numbers(rng, signed):
    """A function that draws numbers of one kind: tiny, huge, far apart, or huge and nearly equal."""
    unit = 10.0 ** rng.randint(-15, 12)
    draw = rng.choice(
        [
            lambda: unit * rng.randint(0, 9),
            lambda: unit * rng.uniform(0.1, 9),
            lambda: 10 ** rng.uniform(-9, 12),
            lambda: rng.uniform(0, 9) * (1e11 if rng.random() < 0.2 else 1),
            lambda: rng.randint(0, 9) + (10**12 if rng.random() < 0.3 else 0),
            lambda: 10**9 + rng.randint(0, 9),
        ]
    )
    negative = rng.choice([0, 0, 0.3]) * signed
    return lambda: _digits(draw(), 13) * (-1 if rng.random() < negative else 1)


def _with_extreme_variants(rng, tasks):
    """Give the tasks' variants scores and uses, and return capacities that some choice just fills, or just exceeds."""
    score = _numbers(rng, signed=True)
    uses = {name: _numbers(rng, signed=False) for name in "xyz"[: rng.randint(1, 3)]}
    for each in tasks:
        each["weight"] = rng.choice([1, 1, 1, 3, 10 ** rng.randint(0, 9)])
        for variant in each["variants"]:
            variant |= {"score": score(), "uses": {name: draw() for name, draw in uses.items()}}
    picked = [rng.choice(each["variants"]) for each in tasks]
    totals = {name: sum(variant["uses"][name] for variant in picked) for name in uses}
    return {name: _digits(total * rng.choice([1, 1, 1.2, 1.5, 1 - 1e-11]), 13) for name, total in totals.items()}


def extreme_selection(seed):
    rng = random.Random(seed)
    tasks = [
        {"name": f"t{number}", "variants": [{"name": f"v{rank}"} for rank in range(rng.randint(1, 4))]}
        for number in range(rng.randint(2, 5))
    ]
    return {"capacity": _with_extreme_variants(rng, tasks), "tasks": tasks}


def extreme_plan(seed):
    """Its times are small whole numbers, so that brute force can tell which choices have a schedule."""
    rng = random.Random(seed)

    def variant(rank):
        layers = [{"name": "l0", "time": {device: rng.randint(1, 4) for device in rng.choice(["a", "a", "ab"])}}]
        return {"name": f"v{rank}", "layers": layers}

    tasks = [
        {"name": f"t{n}", "period": rng.choice([6, 6, 12]), "variants": list(map(variant, range(rng.randint(1, 3))))}
        for n in range(3)
    ]
    return {"devices": ["a", "b"], "capacity": _with_extreme_variants(rng, tasks), "tasks": tasks}


def extreme_mapping(seed):
    """A small mapping whose traffic and costs of preemption are far apart."""
    rng = random.Random(seed)
    draw = _numbers(rng, signed=False)
    problem = random_mapping(seed).model_dump(by_alias=True, exclude_none=True)
    for edge in problem["task"]["edges"]:
        edge["traffic"] = draw()
    for other in problem["running"]:
        other["preempt_cost"] = draw()
    return Mapping.model_validate(problem)
