"""The public API gives a type checker the right classes, and returns those classes when it runs."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import layerplan

STORED = Path(__file__).parent / "stored"
CLASSES = {
    "workload": layerplan.Workload,
    "selection": layerplan.Selection,
    "plan": layerplan.Plan,
    "mapping": layerplan.Mapping,
}
CORRECT_SCRIPT = """
from typing_extensions import assert_type

import layerplan
from layerplan import Mapping, MappingResult, Plan, PlanResult, ScheduleResult, Selection, SelectionResult, Workload

workload = layerplan.load("robot.yaml", layerplan.Workload)
result = layerplan.solve(workload, time_limit=1, objective="margin")
device: str = result.tasks[0].layers[0].device
device = layerplan.solve(layerplan.load("plan.yaml", Plan)).tasks[0].layers[0].device

assert_type(layerplan.load("any.yaml"), Workload | Selection | Plan | Mapping)
assert_type(layerplan.solve(layerplan.load("any.yaml")), layerplan.Result)
assert_type(result, ScheduleResult)
assert_type(layerplan.solve(layerplan.load("any.yaml", Selection), "grasp"), SelectionResult)
assert_type(layerplan.solve(layerplan.load("any.yaml", Mapping)), MappingResult)
assert_type(layerplan.load_result(workload, "result.json"), ScheduleResult)
assert_type(layerplan.generate("plan", count=2), dict[str, Plan])
assert_type(layerplan.check(workload, result).valid, bool)
assert_type(layerplan.__version__, str)
"""
# mypy cannot follow an editable install, so it is given the source, which it treats as it would an installed package.
MYPY_SETTINGS = f"""
[mypy]
mypy_path = {Path(layerplan.__file__).parent.parent}
follow_imports = silent
[mypy-torch.*,timm.*]
follow_imports = skip
"""
MISTAKES = [
    "result.tasks[0].layers[0].devise",
    "result.tasks[0].layer",
    "result.task",
    "result.placement",
    "workload.devises",
    "layerplan.misspelt",
    "layerplan.solve(workload, time_limit='1')",
    "layerplan.solve('robot.yaml')",
    "layerplan.load('robot.yaml', layerplan.Task)",
]


@pytest.mark.slow
def test_strict_mypy_accepts_a_users_script_and_finds_each_mistake(tmp_path):
    wrong_script = CORRECT_SCRIPT + "\n".join(MISTAKES)
    (tmp_path / "correct.py").write_text(CORRECT_SCRIPT)
    (tmp_path / "wrong.py").write_text(wrong_script)
    (tmp_path / "mypy.ini").write_text(MYPY_SETTINGS)
    command = [sys.executable, "-m", "mypy", "--strict", "correct.py", "wrong.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    errors = [line.split(":")[:2] for line in done.stdout.splitlines() if ": error:" in line]
    assert {file for file, _ in errors} == {"wrong.py"}, done.stdout + done.stderr
    assert {wrong_script.splitlines()[int(line) - 1] for _, line in errors} == set(MISTAKES), done.stdout


def test_type_checkers_see_the_same_names_as_python():
    imports = [
        node for node in ast.walk(ast.parse(Path(layerplan.__file__).read_text())) if type(node) is ast.ImportFrom
    ]
    declared = {alias.name: node.module.removeprefix("layerplan.") for node in imports for alias in node.names}
    assert declared == layerplan._MODULE_OF


@pytest.mark.parametrize("kind", CLASSES)
def test_a_file_loads_as_its_class(kind):
    path = STORED / f"{kind}.yaml"
    problem = layerplan.load(path, CLASSES[kind])
    assert type(problem) is CLASSES[kind]
    assert problem == layerplan.load(path) == layerplan.load(path, "workload")
    assert path in problem.sources


def test_a_workload_loads_as_a_plan_with_nothing_to_choose():
    path = STORED / "workload.yaml"
    assert layerplan.load(path, layerplan.Plan) == layerplan.Plan.of(layerplan.load(path))


def test_a_file_of_another_kind_is_refused():
    with pytest.raises(layerplan.InputError, match="is a selection file; load it as a Selection, not a Workload"):
        layerplan.load(STORED / "selection.yaml", layerplan.Workload)


def test_a_class_that_is_no_problem_is_refused():
    with pytest.raises(layerplan.InputError, match="is no class of problem; use one of"):
        layerplan.load(STORED / "workload.yaml", layerplan.Task)
