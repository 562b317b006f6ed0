"""Every exported table can be run in row order. `--cases 1000` runs the whole study."""

import csv
import itertools
import statistics
from collections import Counter

import pytest

import layerplan
from support.dispatcher import random_workload, simulate
from support.workloads import document, task

TOLERANCE = 1e-6
ZERO_INSIDE = document(
    task("long", 20, {"gpu": 9}, deadline=9),
    task("short", 20, {"cpu": 2}, {"gpu": 0}, {"cpu": 1}, deadline=4),
)


def table_of(problem, result, path):
    assert layerplan.export(problem, path, result).valid
    return path


@pytest.mark.slow
def test_a_dispatcher_meets_every_promised_response(cases, tmp_path):
    seen = Counter()
    for seed in itertools.takewhile(lambda _: seen["tables"] < (cases or 120), itertools.count()):
        made, goal = random_workload(seed)
        problem = layerplan.Workload.model_validate(made)
        # HiGHS is slower, so it makes every tenth table.
        by_highs = seed % 10 == 0 and goal == {"objective": "response", "per_job": False}
        solver, limit = ("highs", {"time_limit": 3}) if by_highs else ("grasp", {"iterations": 40})
        if not (result := layerplan.solve(problem, solver, seed=seed, workers=1, **limit, **goal)).tasks:
            continue
        table = table_of(problem, result, tmp_path / "table.csv")
        responses = simulate(made, table)
        for entry, stated in zip(result.tasks, made["tasks"], strict=True):
            own = [response for (name, _), response in responses.items() if name == entry.name]
            assert max(own) <= stated["deadline"] + TOLERANCE, seed
            assert (statistics.fmean if entry.jobs else max)(own) <= entry.response + TOLERANCE, seed
        assert layerplan.check(problem, table).violations == [], seed
        seen.update(tables=1, with_zero_times="placed_on" in table.read_text(), by_highs=by_highs)
    print(dict(seen))
    assert seen["with_zero_times"] > seen["tables"] / 4


def test_a_layer_without_time_has_no_place_in_its_devices_order(tmp_path):
    problem = layerplan.Workload.model_validate(ZERO_INSIDE)
    result = layerplan.solve(problem, iterations=50)
    table = table_of(problem, result, tmp_path / "table.csv")
    with table.open() as file:
        rows = [(x["device"], x["first_layer"], x["waits_for"], x["placed_on"]) for x in csv.DictReader(file)]
    assert rows == [("cpu", "l0", "", ""), ("cpu", "l2", "0", ""), ("gpu", "l0", "", ""), ("", "l1", "0", "gpu")]
    assert simulate(ZERO_INSIDE, table) == {("long", 0): 9, ("short", 0): 3}
    assert "#define LAYERPLAN_ROWS 3\n" in table_of(problem, result, tmp_path / "table.h").read_text()


def test_the_simulation_notices_a_row_that_is_stuck_behind_another(tmp_path):
    (tmp_path / "table.csv").write_text(
        "row,device,start,end,lap,task,job,release,first_layer,last_layer,waits_for\n"
        "0,cpu,0,2,0,short,0,0,l0,l0,\n1,cpu,2,3,0,short,0,0,l2,l2,3\n"
        "2,gpu,0,9,0,long,0,0,l0,l0,\n3,gpu,2,2,0,short,0,0,l1,l1,0\n"
    )
    assert simulate(ZERO_INSIDE, tmp_path / "table.csv")["short", 0] == 10


def test_a_row_that_takes_time_needs_a_device(tmp_path):
    problem = layerplan.Workload.model_validate(ZERO_INSIDE)
    table = table_of(problem, layerplan.solve(problem, iterations=50), tmp_path / "table.csv")
    slower = ZERO_INSIDE | {"tasks": [ZERO_INSIDE["tasks"][0], task("short", 20, {"cpu": 2}, {"gpu": 1}, {"cpu": 1})]}
    table.write_text(table.read_text().replace(",,2.0,2.0,", ",,2.0,3.0,"))
    with pytest.raises(layerplan.InputError, match="takes time, so it needs a device"):
        layerplan.check(layerplan.Workload.model_validate(slower), table)
