"""The checker on schedules written by hand, for chains, shared hardware and power."""

import pytest

import layerplan
from support.workloads import task, workload


def schedule(**slots):
    """A result from each task's (device, start), or from a list of those for its jobs. Each task has one layer."""

    def layers(slot):
        return {"layers": [{"name": "l0", "device": slot[0], "start": slot[1]}]}

    def entry(given):
        return {"jobs": list(map(layers, given))} if isinstance(given, list) else layers(given)

    return {"tasks": [{"name": name} | entry(given) for name, given in slots.items()]}


def reading(first_period, second_period, **limits):
    tasks = task("a", first_period, {"cpu": 2}), task("b", second_period, {"gpu": 1}, reads="a")
    return workload(*tasks, chains=[{"name": "c", "path": ["a", "b"]} | limits])


@pytest.mark.parametrize(
    ("periods", "start", "age", "reaction"),
    [
        ((10, 10), 2, 3, 13),  # a job that ends at the reader's start counts
        ((10, 10), 1.999, 12.999, 22.999),
        ((10, 5), 2, 8, 13),
        ((5, 10), 8, 4, 14),
        ((6, 4), 2, 7, 11),  # b starts at 2, 6 and 10, and a ends at 2 and 8
        (("100/3", 10), 2, 33, 43),  # b at 32 still has the frame from 0
    ],
)
def test_age_and_reaction(periods, start, age, reaction):
    verdict = layerplan.check(reading(*periods), schedule(a=("cpu", 0), b=("gpu", start)))
    assert verdict.figures["chains"] == [{"name": "c", "age": pytest.approx(age), "reaction": pytest.approx(reaction)}]


def test_each_job_reads_for_itself():
    verdict = layerplan.check(reading(10, 5), schedule(a=("cpu", 0), b=[("gpu", 1), ("gpu", 5)]))
    assert verdict.figures["chains"] == [{"name": "c", "age": 12, "reaction": 16}]


def test_each_limit_that_is_exceeded_is_named():
    verdict = layerplan.check(reading(10, 10, max_age=5, max_reaction=20), schedule(a=("cpu", 0), b=("gpu", 0)))
    assert verdict.violations == [
        'chain: the age of "c" is 11, past its max_age of 5',
        'chain: the reaction of "c" is 21, past its max_reaction of 20',
    ]


@pytest.mark.parametrize(("limit", "margin"), [(4.2, 1.2), (9, 1.5), (50, 5)])
def test_a_margin_ends_where_a_limit_is_reached_or_the_reader_misses_its_job(limit, margin):
    result = schedule(a=("cpu", 0), b=("gpu", 3)) | {"objective_name": "margin"}
    verdict = layerplan.check(reading(10, 10, max_age=limit), result)
    assert verdict.valid
    assert verdict.objective == pytest.approx(margin, rel=1e-6)


def test_false_figures_are_named():
    problem = reading(10, 10).model_copy(update={"idle_power": 2})
    result = layerplan.solve(problem, iterations=1).model_dump() | {"power": 1}
    result["chains"][0]["age"] = 3
    assert layerplan.check(problem, result).violations == [
        'claim: the age of "c" is 11, not 3',
        "claim: the mean power is 2, not 1",
    ]


def test_an_overlap_through_an_occupied_device_is_named():
    devices = ["gpu", {"name": "slow", "occupies": "gpu"}]
    problem = workload(task("a", 10, {"gpu": 2}), task("b", 20, {"slow": 2}), devices=devices)
    assert layerplan.check(problem, schedule(a=("gpu", 0), b=("slow", 8))).valid
    assert layerplan.check(problem, schedule(a=("gpu", 0), b=("slow", 9))).violations == [
        'overlap: layer "l0" of "a" and layer "l0" of "b" run at the same time on "gpu" and "slow", '
        'which both need "gpu"'
    ]


def test_capacities_that_are_exceeded_are_named():
    problem = workload(
        task("a", 10, {"gpu": 2}, uses={"memory": 7}),
        devices=[{"name": "gpu", "power": 10}],
        idle_power=1,
        capacity={"memory": 6, "power": 2.9},
    )
    assert layerplan.check(problem, schedule(a=("gpu", 0))).violations == [
        'capacity: the workload uses 7 of "memory", which has 6',
        'capacity: the workload uses 3 of "power", which has 2.9',
    ]
