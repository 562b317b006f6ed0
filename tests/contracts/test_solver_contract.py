"""What every solver of every problem promises. A solver is tested here as soon as it has a row in its kind's table."""

import json
import re
import sys
import threading
import types
from pathlib import Path
from typing import NamedTuple

import pytest

import layerplan
from layerplan.api.kinds import KINDS
from support.claims import false_claims
from support.contract_problems import hard_problem, tiny_problems
from support.used_memory import allocate_used_memory

FOREVER = 10**6
"""A time limit, in seconds, that no test waits for."""
GRACE = 30
"""The seconds by which a solver may overrun. It only has to tell a busy machine from a solver that never stops."""
ITERATIONS = 60
"""Enough for any heuristic to find answers to the tiny problems."""


class SolverUnderTest(NamedTuple):
    kind: str
    name: str

    @property
    def description(self):
        return KINDS[self.kind].solver(self.name)

    def solve(self, problem, **settings):
        return layerplan.solve(problem, self.name, **settings)


def require_sound(problem, result):
    """The result's status, answer, objective and trace agree with each other and with the checker."""
    assert (result.solution is not None) == (result.status in ("optimal", "feasible"))
    if result.solution is None:
        assert result.reason
        return
    verdict = layerplan.check(problem, result)
    assert verdict.violations == []
    assert result.objective == pytest.approx(verdict.objective)
    objectives = [objective for _, objective in result.trace]
    assert objectives == sorted(objectives, reverse=result.sense == "min")
    assert objectives[-1] == result.objective


class SolverContract:
    """The tests. A subclass supplies the fixture `solver`."""

    def test_answers_are_valid_and_statuses_are_true(self, solver):
        counts = solver.description.counts_iterations
        limit = {"iterations": ITERATIONS} if counts else {"time_limit": FOREVER}
        answered = 0
        for problem, optimum in tiny_problems(solver.kind):
            result = solver.solve(problem, workers=1, **limit)
            require_sound(problem, result)
            assert false_claims(result, optimum) == []
            assert result.solution is None or optimum is not None
            assert result.status != "infeasible" or solver.description.proves
            if solver.description.proves and not counts:
                assert result.status == ("infeasible" if optimum is None else "optimal")
            answered += result.solution is not None
        assert answered

    @pytest.mark.slow
    def test_it_stops_at_the_time_limit(self, solver):
        problem = hard_problem(solver.kind)
        result = solver.solve(problem, time_limit=0.3)
        assert result.seconds < GRACE
        require_sound(problem, result)

    def test_it_stops_when_cancelled_beforehand(self, solver):
        problem = hard_problem(solver.kind)
        cancel = threading.Event()
        cancel.set()
        result = solver.solve(problem, time_limit=FOREVER, cancel=cancel)
        assert result.status != "infeasible"
        require_sound(problem, result)

    @pytest.mark.slow
    def test_cancelling_returns_the_best_answer_so_far(self, solver):
        problem = hard_problem(solver.kind)
        cancel = threading.Event()
        seen = []

        def cancel_at_the_first_answer(best, bound):
            if best is not None:
                seen.append(best)
                cancel.set()

        backstop = threading.Timer(2, cancel.set)  # an exact solver may find no answer at all
        backstop.start()
        result = solver.solve(problem, time_limit=FOREVER, cancel=cancel, on_progress=cancel_at_the_first_answer)
        backstop.cancel()
        require_sound(problem, result)
        assert result.objective == (pytest.approx(seen[-1]) if seen else None)

    @pytest.mark.slow
    def test_a_seed_and_a_count_give_one_answer_on_any_number_of_workers(self, solver, monkeypatch):
        problem = hard_problem(solver.kind)
        if not solver.description.counts_iterations:
            with pytest.raises(layerplan.InputError, match="iterations"):
                solver.solve(problem, iterations=3)
            return
        one, three = (solver.solve(problem, iterations=3, seed=5, workers=count) for count in (1, 3))
        allocate_used_memory(monkeypatch)
        again = solver.solve(problem, iterations=3, seed=5, workers=1)
        assert one.solution == again.solution == three.solution
        assert (one.status, one.bound) == (three.status, three.bound)


class TestBuiltInSolvers(SolverContract):
    @pytest.fixture(
        params=[SolverUnderTest(kind.name, name) for kind in KINDS.values() for name in kind.solver_modules],
        ids="-".join,
    )
    def solver(self, request):
        return request.param


class TestTheArchitecturePagesSolver(SolverContract):
    @pytest.fixture
    def solver(self, monkeypatch):
        """Add the page's file and its row, as a reader would."""
        page = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
        source, row = re.search(r"(?s)## Adding a solver.*?```python\n(.*?)```.*?```text\n(.*?),\n```", page).groups()
        ((name, path),) = json.loads(f"{{{row}}}").items()
        assert source.startswith(f"# {path.removeprefix('layerplan.').replace('.', '/')}.py")
        module = types.ModuleType(path)
        monkeypatch.setitem(sys.modules, path, module)
        exec(source, vars(module))
        monkeypatch.setitem(KINDS["selection"].solver_modules, name, path)
        return SolverUnderTest("selection", name)
