import itertools
import random

import pytest

import layerplan
from layerplan.instances.planning.problem import Plan
from support.brute_force import brute_force
from support.selections import valid_choices
from support.workloads import tiny_robot_case, written_out


def tiny(seed):
    """In whole numbers. Some families are scaled copies, from which a failure generalises, and some are unrelated."""
    rng = random.Random(seed)
    devices = ["a", "b"][: rng.randint(1, 2)]

    def layers():
        return [
            {
                "name": f"l{index}",
                "time": {device: rng.randint(1, 3) for device in rng.sample(devices, rng.randint(1, len(devices)))},
                "transfer": {device: rng.randint(0, 1) for device in devices},
            }
            for index in range(rng.randint(1, 2))
        ]

    def slower(base, extra):
        return [layer | {"time": {device: time + extra for device, time in layer["time"].items()}} for layer in base]

    tasks = []
    for number in range(3):
        base, related, period = layers(), rng.random() < 0.5, rng.choice([6, 8, 12, 12])
        variants = [
            {
                "name": f"v{rank}",
                "score": rng.randint(0, 5) + 3 * rank,
                "uses": {"memory": rng.randint(0, 4)},
                "layers": slower(base, rank) if related else layers(),
            }
            for rank in range(rng.randint(1, 3))
        ]
        timing = {"period": period, "deadline": period - rng.randint(0, 2), "release": rng.randint(0, 1)}
        tasks.append({"name": f"t{number}", "weight": rng.randint(1, 2), "variants": variants, **timing})
    if rng.random() < 0.4:
        tasks[2] |= {"after": ["t1"], "period": tasks[1]["period"], "deadline": tasks[1]["period"] + 1}
        del tasks[2]["release"]
    if rng.random() < 0.3:
        devices[0] = {"name": "a", "max_segments": 3, "segment_overhead": rng.randint(0, 1)}
    return {"devices": devices, "capacity": {"memory": 9}, "tasks": tasks}


def has_a_schedule(document, variants):
    tasks = [task | {"layers": x["layers"], "weight": 0} for task, x in zip(document["tasks"], variants, strict=True)]
    return brute_force({"devices": document["devices"], "tasks": tasks}) is not None


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.slow
def test_plan_agrees_with_brute_force(seed):
    document = tiny(seed)
    ranked = sorted(valid_choices(document), key=lambda answer: -answer[0])
    optimum = next((total for total, _, variants in ranked if has_a_schedule(document, variants)), None)
    result = layerplan.solve(Plan.model_validate(document), time_limit=120)
    assert (result.status, result.objective) == ("infeasible" if optimum is None else "optimal", optimum)
    assert result.undecided == []


def tiny_robot_plan(seed):
    """A tiny robot in which two tasks also have a slower variant, and one that is quicker but draws more."""
    rng = random.Random(seed)
    made, _ = tiny_robot_case(seed)

    def variant(each, name, extra_time, watts):
        layers = [
            layer
            | {"time": {device: max(1, time + extra_time) for device, time in layer["time"].items()}}
            | ({"power": dict.fromkeys(layer["time"], watts)} if watts else {})
            for layer in each["layers"]
        ]
        return {"name": name, "score": rng.randint(1, 9), "uses": {"power": rng.choice([0, 0.5])}, "layers": layers}

    for each in made["tasks"][:2]:
        each["variants"] = [variant(each, "plain", 0, 0), variant(each, "slow", 1, 0), variant(each, "hot", -1, 9)]
        del each["layers"]
    return made


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.slow
def test_also_with_chains_pools_shared_hardware_and_power(seed):
    made = tiny_robot_plan(seed)
    first, second, *rest = made["tasks"]

    def running(each, variant):
        power = each.get("uses", {}).get("power", 0) + variant["uses"]["power"]
        return each | {"layers": variant["layers"], "uses": {"power": power}, "weight": 0}

    scores = [
        first["weight"] * one["score"] + second["weight"] * other["score"]
        for one, other in itertools.product(first["variants"], second["variants"])
        if brute_force(written_out(made | {"tasks": [running(first, one), running(second, other), *rest]})) is not None
    ]
    result = layerplan.solve(Plan.model_validate(made), time_limit=120)
    assert (result.status, result.objective) == (("optimal", max(scores)) if scores else ("infeasible", None))
    assert len(result.chains) == (len(made["chains"]) if scores else 0)
