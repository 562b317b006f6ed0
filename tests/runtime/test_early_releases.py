"""A reader on a chain whose release the schedule chose starts as soon as its planned producers have ended."""

import itertools
import queue
import threading

import pytest

import layerplan
from layerplan.instances.scheduling.checker.jobs import lay_out
from layerplan.runtime.execution.early_releases import release_leads
from layerplan.runtime.levels import ScheduledWorkload, checked
from support.pipelines import PICTURES, in_turn, loaded
from support.workloads import schedule_of, task, workload

MINUTE = 60_000


def leads(tasks, releases, paths, fixed=()):
    """The leads of tasks that each start at their release, on a device of their own."""
    problem = workload(*tasks, chains=[{"name": "".join(path), "path": list(path)} for path in paths])
    document = schedule_of(**{name: [(name, release)] for name, release in releases.items()})
    for entry in document["tasks"]:
        if problem.timings()[entry["name"]].phase_of:
            entry["release"] = releases[entry["name"]]
    schedule = checked(problem, document).tasks
    return release_leads(ScheduledWorkload(problem, schedule, {}), lay_out(problem, schedule), fixed)


def reader(name, period, *producers, release="auto"):
    return task(name, period, {name: 1}, reads=list(producers), release=release)


@pytest.mark.parametrize(
    ("tasks", "releases", "paths", "expected"),
    [
        ([reader("a", 10, release=2), reader("b", 20, "a")], [2, 17], ["ab"], [0, 5]),
        ([reader("a", 10, release=8), reader("b", 10, "a")], [8, 1], ["ab"], [0, 3]),  # from the period before
        ([reader("a", 10), reader("b", 15, "a")], [0, 7], ["ab"], [0, 2]),  # job 1 comes at 22, and reads that of 20
        ([reader("c", 10, "b"), reader("b", 10, "a"), reader("a", 10)], [7, 4, 1], ["abc"], [6, 3, 0]),
        ([reader("a", 10), reader("b", 10), reader("c", 10, "a", "b")], [0, 4, 6], ["ac"], [0, 0, 2]),
        ([reader("a", 10), reader("b", 10, "a", release=5)], [0, 5], ["ab"], [0, 0]),  # the user's own release
        ([reader("a", 10), reader("b", 10, "a")], [0, 5], [], [0, 0]),  # on no chain
        ([reader("a", 20), reader("b", 10, "a")], [0, 5], ["ab"], [0, 0]),  # faster than its producer
        ([reader("a", 10), reader("b", 10, "a"), reader("c", 10, "b")], [0, 3, 5], ["ab", "bc"], [0, 0, 2]),
    ],
)
def test_a_lead_reaches_back_to_the_last_producers_start(tasks, releases, paths, expected):
    names = [each["name"] for each in tasks]
    assert list(leads(tasks, dict(zip(names, releases, strict=True)), paths).values()) == pytest.approx(expected)


def test_a_task_that_frames_release_has_no_lead():
    assert leads([reader("a", 10), reader("b", 10, "a")], {"a": 0, "b": 5}, ["ab"], fixed={"b"}) == {"a": 0, "b": 0}


def with_a_distant_reader(pipeline, folder):
    """The pipeline with a period of an hour, and a schedule that releases the planner after ten minutes."""
    for each in pipeline["tasks"]:
        del each["rate"]
        each["period"] = 60 * MINUTE
    pipeline["tasks"][1]["release"] = "auto"
    problem = loaded(pipeline, folder)
    result = in_turn(problem, planner="b")
    result["tasks"][1]["release"] = result["tasks"][1]["layers"][0]["start"] = 10 * MINUTE
    result["tasks"][2]["layers"][0]["start"] = 10
    return problem, result


@pytest.mark.parametrize("clock", [None, "detector"])
def test_the_reader_starts_once_its_producer_has_ended_and_no_sooner(pipeline, pipeline_folder, app, clock):
    problem, result = with_a_distant_reader(pipeline, pipeline_folder)
    may_end = threading.Event()
    app.faults["best"] = lambda job, values: {"frame": job.number, "was_let_go": may_end.wait(60)}
    decisions = queue.SimpleQueue()
    outputs = {"planner": lambda job, values: decisions.put(values["seen"])}
    with layerplan.Executor(problem, result, outputs=outputs, clock=clock) as executor:
        if clock:
            executor.submit("detector", PICTURES[0])
        with pytest.raises(queue.Empty):
            decisions.get(timeout=0.05)
        may_end.set()
        assert decisions.get(timeout=60) == {"frame": 0, "was_let_go": True}
    measured = executor.measurements()
    (chain,) = measured.chains
    assert (chain.outputs, chain.over_plan, chain.planned) == (1, 0, 10 * MINUTE + 1)
    (run,) = (run for run in measured.recent if run.task == "planner")
    assert measured.tasks[1].worst == pytest.approx(run.end - run.start, abs=1e-3)


def test_a_reader_whose_producer_is_from_the_period_before_gets_each_planned_frame(pipeline, pipeline_folder):
    pipeline["tasks"][0]["release"] = 30
    pipeline["tasks"][1]["release"] = "auto"
    problem = loaded(pipeline, pipeline_folder)
    result = in_turn(problem, planner="b")
    for layer, start in zip(result["tasks"][0]["layers"], itertools.count(30)):
        layer["start"] = start
    result["tasks"][1]["release"] = 0
    seen = []
    outputs = {"planner": lambda job, values: seen.append(values["seen"] and values["seen"]["frame"])}
    measured = layerplan.run(problem, result, 0.12, outputs=outputs)
    assert seen == [None, 0, 1, 2]
    assert min(run.start for run in measured.recent) >= 0
