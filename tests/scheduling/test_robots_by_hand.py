"""Chains, pools, shared hardware and power, solved by hand."""

import pytest

import layerplan
from support.workloads import task, workload


def chain(*path, **keys):
    return [{"name": "c", "path": list(path)} | keys]


def two_rates(**limits):
    """Without a limit, b runs at 0 and a at 3. With a tight one, a runs at 0 and b at 2."""
    tasks = task("a", 10, {"gpu": 2}), task("b", 20, {"gpu": 3}, weight=10, reads="a")
    return workload(*tasks, chains=chain("a", "b", **limits))


def gpu_or_dla(deadline=100, **keys):
    """The gpu adds 12 × 10 / 100 = 1.2 W to the idle 5, and the dla 3 × 25 / 100 = 0.75."""
    devices = [{"name": "gpu", "power": 12}, {"name": "dla", "power": 3}]
    return workload(task("a", 100, {"gpu": 10, "dla": 25}, deadline=deadline), devices=devices, idle_power=5, **keys)


def pool(count, **keys):
    return [{"name": "cpu", "count": count} | keys]


def three(times):
    return [task(name, 10, times) for name in "abc"]


SENSOR = task("a", 10, {"cpu": 4})
OVERSAMPLED = workload(
    task("a", 10, {"cpu": 2}), task("b", 5, {"gpu": 1}, reads="a"), chains=chain("a", "b", weight=10)
)
FALLBACK = {"name": "both", "occupies": ["dla", "gpu"]}
CLOCKS = [{"name": "gpu", "power": 10}, {"name": "slow", "occupies": "gpu", "power": 2}]
POWER = {"objective": "power"}

CASES = {
    "a chain that is only reported": (two_rates(), {}, 35),
    "max_age": (two_rates(max_age=6), {}, 52),
    "max_reaction": (two_rates(max_reaction=25), {}, 52),
    # 35 + 3 × 13 is more than 52 + 3 × 5.
    "a chain's weight": (two_rates(weight=3), {}, 67),
    "a light chain": (two_rates(weight=2), {}, 61),
    # b's device is idle, but b waits for a: 4 + 5.
    "a reader waits": (
        workload(SENSOR, task("b", 10, {"gpu": 1}, reads="a"), chains=chain("a", "b", max_age=5)),
        {},
        9,
    ),
    "a reader is released when its input is there": (
        workload(SENSOR, task("b", 10, {"gpu": 1}, reads="a", release="auto"), chains=chain("a", "b", max_age=5)),
        {},
        5,
    ),
    # b must run at 0, so a is released at 6.
    "a sensor is released just in time": (
        workload(
            SENSOR | {"release": "auto"},
            task("b", 10, {"gpu": 1}, reads="a", deadline=1),
            chains=chain("a", "b", max_age=5),
        ),
        {},
        5,
    ),
    # 4 + 7 + 8.
    "after on a chain": (
        workload(
            SENSOR,
            task("b", 10, {"gpu": 3}, after="a"),
            task("c", 10, {"dla": 1}, reads="b"),
            chains=chain("a", "b", "c", max_age=8),
        ),
        {},
        19,
    ),
    # Out and back, a job of a uses what the one before it sent: 4 + 5 + 14.
    "feedback": (
        workload(
            SENSOR | {"reads": "b"},
            task("b", 10, {"gpu": 1}, reads="a"),
            chains=chain("a", "b", "a", weight=1, max_age=14),
        ),
        {},
        23,
    ),
    # b runs at 2 and 7, and both use a's one job: 2 + 3 + 10 × 8.
    "a quicker reader": (OVERSAMPLED, {}, 85),
    # Its second job need not wait: 2 + (3 + 1) / 2 + 10 × 6.
    "a quicker reader, per job": (OVERSAMPLED, {"per_job": True}, 64),
    # a and then b take 5 ms of the 6 allowed.
    "a limit does not grow with the margin": (two_rates(max_age=6), {"objective": "margin"}, 1.2),
    "a chain under the makespan": (
        workload(SENSOR, task("b", 10, {"gpu": 1}, reads="a"), chains=chain("a", "b", max_age=5, weight=9)),
        {"objective": "makespan"},
        5,
    ),
    "a pool": (workload(*three({"cpu": 4}), devices=pool(2)), {}, 16),
    "a pool of one": (workload(*three({"cpu": 3}), devices=pool(1)), {}, 18),
    "a member overrides its pool": (workload(*three({"cpu": 4, "cpu1": 1}), devices=pool(2)), {}, 6),
    # The second branch starts on the other core after a transfer: 1 + 2 + 3.
    "a transfer within a pool": (
        workload(
            task("a", 20, {"cpu": 1}, *[{"time": {"cpu": 3}, "transfer": {"cpu": 2}, "after": ["l0"]}] * 2),
            devices=pool(2),
        ),
        {},
        6,
    ),
    # Each member holds one segment, so the third task runs on the gpu: 1 + 1 + 5.
    "a pool's members each have its keys": (
        workload(*three({"cpu": 1, "gpu": 5}), devices=[*pool(2, max_segments=1), "gpu"]),
        {},
        7,
    ),
    # Neither of the others can run beside a: 1 + 1 + 3.
    "occupies": (
        workload(
            task("a", 10, {"both": 2}),
            task("b", 10, {"dla": 1}),
            task("c", 10, {"gpu": 1}),
            devices=["dla", "gpu", FALLBACK],
        ),
        {},
        5,
    ),
    "a bus that runs nothing": (
        workload(
            task("a", 10, {"x": 2}),
            task("b", 10, {"y": 3}),
            devices=[
                "cpu",
                "gpu",
                "bus",
                {"name": "x", "occupies": ["cpu", "bus"]},
                {"name": "y", "occupies": ["gpu", "bus"]},
            ],
        ),
        {},
        7,
    ),
    "an inherited overhead": (
        workload(
            task("a", 10, {"both": 1}, {"both": 1}), devices=[{"name": "dla", "segment_overhead": 3}, "gpu", FALLBACK]
        ),
        {},
        5,
    ),
    # a's segment takes the dla's only one, so b runs on the cpu: 1 + 5.
    "an inherited cap": (
        workload(
            task("a", 10, {"both": 1}),
            task("b", 10, {"dla": 1, "cpu": 5}),
            devices=[{"name": "dla", "max_segments": 1}, "gpu", "cpu", FALLBACK],
        ),
        {},
        6,
    ),
    "least power": (gpu_or_dla(), POWER, 5.75),
    "least power in time": (gpu_or_dla(deadline=20), POWER, 6.2),
    "a cap on power": (gpu_or_dla(capacity={"power": 6}), {}, 25),
    "a cap that is met exactly": (gpu_or_dla(capacity={"power": 6.2}), {}, 10),
    "the cap applies at the stated times": (gpu_or_dla(capacity={"power": 6}), {"objective": "margin"}, 4),
    # There is time for one layer at the lower clock, and the second saves more: (10 × 1 + 2 × 4) / 10.
    "a lower clock": (
        workload(task("a", 10, {"gpu": 1, "slow": 2}, {"gpu": 2, "slow": 4}, deadline=5), devices=CLOCKS),
        POWER,
        1.8,
    ),
    # 0.5 + 7 × (2 + 1) / 10.
    "a layer's power, the overhead and uses": (
        workload(
            task("a", 10, {"time": {"dla": 2}, "power": {"dla": 7}}, uses={"power": 0.5}),
            devices=[{"name": "dla", "power": 3, "segment_overhead": 1}],
        ),
        POWER,
        2.6,
    ),
    # The cap of 0.75 W is the mean of 1 and 0.5, so one job of the two may be quick: (1 + 2.5) / 2.
    "power per job": (
        workload(
            task("a", 10, {"gpu": 1, "slow": 2.5}), task("b", 20, {"gpu": 0}), devices=CLOCKS, capacity={"power": 0.75}
        ),
        {"per_job": True},
        1.75,
    ),
}


@pytest.mark.parametrize("solver", ["auto", "highs", "highs:formulation=hyperperiod", "grasp"])
@pytest.mark.parametrize("case", CASES)
def test_the_optimum(case, solver):
    problem, goal, optimum = CASES[case]
    budget = {"iterations": 1000} if solver == "grasp" else {"time_limit": 60}
    result = layerplan.solve(problem, solver, **budget, **goal)
    assert result.objective == pytest.approx(optimum, rel=0.006 if goal.get("objective") == "margin" else 1e-9)
    assert solver == "grasp" or result.status == "optimal"


@pytest.mark.slow
@pytest.mark.parametrize("case", [case for case, (_, goal, _) in CASES.items() if not goal.get("per_job")])
def test_cpsat_proves_the_optimum(case):
    pytest.importorskip("ortools")
    test_the_optimum(case, "cpsat")


@pytest.mark.parametrize(("limits", "age", "reaction"), [({}, 13, 33), ({"max_age": 6}, 5, 25)])
def test_a_result_gives_each_chains_age_and_reaction(limits, age, reaction):
    result = layerplan.solve(two_rates(**limits), iterations=100)
    assert [each.model_dump() for each in result.chains] == [{"name": "c", "age": age, "reaction": reaction}]
    assert result.power is None


def test_a_result_gives_the_power_and_names_a_pools_members():
    result = layerplan.solve(workload(task("a", 10, {"cpu": 2}), devices=pool(1, power=5), idle_power=2), iterations=1)
    assert (result.power, result.tasks[0].layers[0].device) == (3, "cpu0")


def test_a_margins_ages_are_those_at_the_reserved_times():
    result = layerplan.solve(two_rates(max_age=6), objective="margin", time_limit=60)
    assert result.chains[0].age == pytest.approx(6, rel=1e-3)


def test_a_capacity_that_nothing_uses_is_pointed_out():
    problem = workload(task("a", 10, {"cpu": 1}, uses={"memory": 1}), capacity={"memory": 2, "memroy": 3})
    (note,) = layerplan.solve(problem, iterations=1).notes
    assert note == 'Nothing uses the capacity "memroy", so it limits nothing. Did you mean "memory"?'


def test_there_is_no_power_to_save_without_watts():
    with pytest.raises(layerplan.InputError, match="no device or layer gives a `power`"):
        layerplan.solve(two_rates(), objective="power")


# Each has a cause, the conflict's chains and capacities, and a fix of its own kind.
IMPOSSIBLE = {
    "a limit under the tasks' own times": (
        two_rates(max_age=4.9),
        'The age of the chain "c" is at least 5 ms, and its `max_age` is 4.9 ms',
        (["c"], []),
        'Set `max_age: 5.1` for the chain "c".',
    ),
    "a limit that the rates forbid": (
        two_rates(max_reaction=24),
        "its tasks take 5 ms one after another, and at their rates data can wait 20 ms",
        (["c"], []),
        'Set `max_reaction: 25.5` for the chain "c".',
    ),
    # b must run at once, and so reads the job of a period ago. The loose chain is no part of the cause.
    "a limit against a deadline": (
        workload(
            SENSOR,
            task("b", 10, {"gpu": 1}, reads="a", deadline=2),
            chains=[*chain("a", "b", max_age=8), {"name": "loose", "path": ["a", "b"], "max_age": 50}],
        ),
        'The deadlines can be met, but no schedule also keeps the limits of the chain "c".',
        (["c"], []),
        'Set `max_age: 11.3` for the chain "c".',
    ),
    "power against a deadline": (
        gpu_or_dla(deadline=20, capacity={"power": 6}),
        "the mean power is at least 6.2 W, of which 5 W are constant",
        ([], ["power"]),
        'Raise the capacity of "power" to 6.33.',
    ),
    "idle power": (
        gpu_or_dla(capacity={"power": 4}),
        "The board draws 5 W from `idle_power` and `uses` alone",
        ([], ["power"]),
        'Raise the capacity of "power" to 5.87.',
    ),
    "memory": (
        workload(*(each | {"uses": {"memory": 600}} for each in three({"cpu": 1})), capacity={"memory": 1000}),
        'use 1800 of "memory", and its capacity is 1000',
        ([], ["memory"]),
        'Raise the capacity of "memory" to 1800.',
    ),
    "an occupied device": (
        workload(task("a", 10, {"both": 6}), task("b", 10, {"gpu": 6}), devices=["dla", "gpu", FALLBACK]),
        '"gpu" is overloaded: "a", "b" need at least 120%',
        ([], []),
        'Set `period: 20` for "a".',
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", IMPOSSIBLE)
def test_the_cause_and_the_fixes(case):
    problem, cause, binding, fix_text = IMPOSSIBLE[case]
    assert layerplan.solve(problem, "highs", time_limit=60).status == "infeasible"
    assert layerplan.solve(problem, "grasp", iterations=100).status == "unknown"
    result = layerplan.solve(problem, time_limit=60)
    assert result.status == "infeasible"
    assert cause in result.reason
    assert (result.conflict.chains, result.conflict.capacities) == binding
    assert binding == ([], []) or fix_text in [fix.text for fix in result.fixes]
    for fix in result.fixes:
        assert layerplan.solve(layerplan.apply_fix(problem, fix), "grasp", iterations=500, per_job=fix.per_job).tasks
