"""`start_from` moves as few tasks as it can, and says which."""

import copy
import itertools
import json
import random

import pytest

import layerplan
from layerplan.instances.scheduling.result import slots_by_job
from support.brute_force import brute_force
from support.workloads import document, task, tiny_mixed_case, tiny_robot_case, written_out


def workload(*tasks, **keys):
    return layerplan.Workload.model_validate(document(*tasks, **keys))


def on_gpu(name, *times, period=10, **keys):
    return task(name, period, *({"time": {"gpu": time}} for time in times), **keys)


def former(problem, **starts):
    """A result in which each named task runs on the GPU, with these starts for its layers."""
    tasks = [
        {"name": name, "layers": [{"name": f"l{n}", "device": "gpu", "start": start} for n, start in enumerate(own)]}
        for name, own in starts.items()
    ]
    return layerplan.load_result(problem, {"tasks": tasks})


def starts(result):
    return {entry.name: [slot.start for slot in entry.layers] for entry in result.tasks}


def test_nothing_moves_while_the_former_schedule_holds_even_if_it_is_poor():
    problem = workload(on_gpu("a", 1, 1), on_gpu("b", 2), devices=["gpu"])
    result = layerplan.solve(problem, start_from=former(problem, a=[3, 5], b=[7], removed=[0]))
    assert (result.moved, starts(result), result.objective) == ([], {"a": [3, 5], "b": [7]}, 6 + 9)
    assert result.status == "feasible"
    assert result.bound <= 2 + 4  # the optimum of a fresh solve


def test_a_slower_task_moves_alone_into_the_free_time():
    problem = workload(on_gpu("a", 1.5, 1), on_gpu("b", 2), on_gpu("c", 2), devices=["gpu"])
    result = layerplan.solve(problem, start_from=former(problem, a=[0, 1], b=[2], c=[4]))
    assert (result.moved, starts(result)) == (["a"], {"a": [0, 6], "b": [2], "c": [4]})


def test_a_new_task_displaces_the_one_task_in_its_way():
    problem = workload(on_gpu("a", 2), on_gpu("b", 2), on_gpu("new", 2, deadline=2), devices=["gpu"])
    result = layerplan.solve(problem, start_from=former(problem, a=[0], b=[2]))
    assert (result.moved, starts(result)) == (["a"], {"a": [4], "b": [2], "new": [0]})


def test_a_task_that_gains_a_layer_has_not_moved():
    problem = workload(on_gpu("a", 1, 1), on_gpu("b", 2), devices=["gpu"])
    result = layerplan.solve(problem, start_from=former(problem, a=[1], b=[2]))
    assert (result.moved, starts(result)) == ([], {"a": [1, 4], "b": [2]})


@pytest.mark.parametrize("first", [1 / 3, 0.7 * 1.1, 2**0.5])
def test_starts_that_are_no_whole_ticks_are_kept_to_the_digit(first):
    problem = workload(on_gpu("a", 0.1 * 3), on_gpu("b", 2), on_gpu("new", 3), devices=["gpu"])
    result = layerplan.solve(problem, start_from=former(problem, a=[first], b=[first + 0.1 * 3]))
    assert result.moved == []
    assert starts(result) == {"a": [first], "b": [first + 0.1 * 3], "new": [pytest.approx(first + 2.3)]}


def test_a_per_job_schedule_stays_per_job():
    tasks = on_gpu("a", 2, period=4), on_gpu("b", 2, period=6)
    old = layerplan.solve(workload(*tasks, devices=["gpu"]), per_job=True, iterations=200)
    result = layerplan.solve(workload(*tasks, on_gpu("new", 1, period=24), devices=["gpu"]), start_from=old)
    assert result.moved == []
    assert [len(entry.jobs) for entry in result.tasks] == [6, 4, 1]


def test_the_margin_is_as_wide_as_the_kept_tasks_allow():
    problem = workload(on_gpu("a", 2), on_gpu("b", 2), on_gpu("new", 1), devices=["gpu"])
    result = layerplan.solve(problem, objective="margin", start_from=former(problem, a=[0], b=[3]))
    assert result.moved == []
    assert result.objective == pytest.approx(1.5, rel=0.01)


def test_a_workload_without_any_schedule_is_still_explained():
    problem = workload(on_gpu("a", 6), on_gpu("b", 6), devices=["gpu"])
    result = layerplan.solve(problem, start_from=former(problem, a=[0], b=[5]), time_limit=20)
    assert (result.status, result.moved) == ("infeasible", None)
    assert result.fixes


def test_what_cannot_be_started_from_is_refused(examples):
    problem = workload(on_gpu("a", 2), devices=["gpu"])
    old = former(problem, a=[0])
    refused = {
        "none of this workload's layers, but those of .other.": (problem, "auto", former(problem, other=[0])),
        "is infeasible and has no schedule": (
            problem,
            "auto",
            layerplan.load_result(problem, {"status": "infeasible"}),
        ),
        "solver highs cannot start from an earlier result": (problem, "highs", old),
        "read one from its file with `load_result`": (problem, "auto", "old.json"),
        "only a workload": (layerplan.load(examples / "variants.yaml"), "auto", old),
    }
    for message, (each, solver, start_from) in refused.items():
        with pytest.raises(layerplan.InputError, match=message):
            layerplan.solve(each, solver, start_from=start_from)


@pytest.mark.slow
def test_the_command_says_what_moved(cli, tmp_path):
    problem = workload(on_gpu("a", 1.5, 1), on_gpu("b", 2), devices=["gpu"])
    (tmp_path / "robot.json").write_text(json.dumps(document(on_gpu("a", 1.5, 1), on_gpu("b", 2), devices=["gpu"])))
    (tmp_path / "old.json").write_text(former(problem, a=[0, 1], b=[2]).to_json())
    done = cli("schedule", "robot.json", "--from", "old.json", "-o", "new.json")
    assert "1 task moved." in done.stdout
    assert ["a", "1", "3", "–", "5", "none"] in [line.split() for line in done.stdout.splitlines()]
    assert json.loads((tmp_path / "new.json").read_text())["moved"] == ["a"]
    assert cli("check", "robot.json", "new.json").returncode == 0


def edited(made, rng):
    """The workload with a slower layer, an earlier deadline, or both."""
    made = copy.deepcopy(made)
    for change in rng.choice([["time"], ["deadline"], ["time", "deadline"]]):
        chosen = rng.choice(made["tasks"])
        if change == "time":
            layer = rng.choice(chosen["layers"])
            layer["time"] = {device: time + 1 for device, time in layer["time"].items()}
        else:
            chosen["deadline"] = max(1, chosen.get("deadline", chosen["period"]) - rng.randint(1, 3))
    return made


def fewest_moved(made, old, goal):
    """The fewest tasks that have to move, and the best objective then, or None if there is no schedule."""
    for count in range(len(old.tasks) + 1):
        objectives = []
        for kept in itertools.combinations(old.tasks, len(old.tasks) - count):
            pinned = {
                (entry.name, job, slot.name): (slot.device, slot.start)
                for entry in kept
                for job, slots in enumerate(slots_by_job(entry))
                for slot in slots
            }
            objectives.append(brute_force(written_out(made), pinned=pinned, **goal))
        if found := [objective for objective in objectives if objective is not None]:
            return count, min(found)
    return None


@pytest.mark.slow
@pytest.mark.parametrize("tiny_case", [tiny_mixed_case, tiny_robot_case])
def test_no_schedule_moves_fewer_tasks(tiny_case, cases):
    counts = set()
    for seed in range(cases or 50):
        made, goal = tiny_case(seed)
        old = layerplan.solve(layerplan.Workload.model_validate(made), "grasp", iterations=20, **goal)
        changed = edited(made, random.Random(seed))
        is_whole = all(slot.start % 1 == 0 for entry in old.tasks or () for job in slots_by_job(entry) for slot in job)
        if old.tasks and is_whole and (expected := fewest_moved(changed, old, goal)):
            result = layerplan.solve(layerplan.Workload.model_validate(changed), start_from=old, time_limit=60, **goal)
            assert len(result.moved) == expected[0], seed
            assert expected[0] or result.objective == pytest.approx(expected[1]), seed
            counts.add(expected[0])
    assert counts >= {0, 1}
