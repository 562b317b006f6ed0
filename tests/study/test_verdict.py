"""A study's verdict and groupings, from runs that are written out by hand."""

from layerplan.reports.study import tables
from layerplan.reports.study.analysis import Study
from layerplan.reports.study.design import PlannedRun, SolverSpecification, gather_instances
from layerplan.reports.study.execution import RunSummary, this_release
from support.workloads import task, workload

SETTINGS = {"time_limit": 1.0, "iterations": None, "workers": None}


def study_of(summaries, recipes=({},)):
    """A study with an instance for each of the generator's recipes, on all of which a solver has the same summary."""
    problems = {f"w{n}": workload(task("a", 10 + n, {"gpu": 1}), origin={"recipe": x}) for n, x in enumerate(recipes)}
    planned = [
        PlannedRun(instance, SolverSpecification(solver, solver), 0, SETTINGS)
        for instance in gather_instances(problems, {})
        for solver in summaries
    ]
    finished = {run.key(this_release()): summaries[run.specification.label] for run in planned}
    return Study(planned, finished, "min", 0.01, this_release())


def answered_at(seconds):
    return RunSummary("feasible", 1.0, 5.0, trace=[(seconds, 5.0)])


def test_the_verdict_says_why_runs_failed_in_a_line_each():
    crash = RunSummary("error", 0.1, reason="mine.py, line 3: raised ValueError: one\ntwo")
    first, *reasons = tables.verdict(study_of({"good": answered_at(0.5), "mine": crash})).split("\n")
    assert first.endswith("Failed runs: 1 of mine (error).")
    assert reasons == ["  - mine, 1 run: mine.py, line 3: raised ValueError: one two"]


def test_an_answer_at_time_0_is_the_quickest():
    assert study_of({"slow": answered_at(0.5), "quick": answered_at(0.0)}).ranking() == ["quick", "slow"]


def test_a_generators_parameter_may_be_a_list():
    study = study_of({"mine": answered_at(0.5)}, [{"rates": [10, 30]}, {"rates": [25]}])
    assert tables.sweep(study, "rates").rows == [["[10, 30]", "0.00"], ["[25]", "0.00"]]
