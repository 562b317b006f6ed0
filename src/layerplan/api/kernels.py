"""Load a solve's kernels before its clock starts. The first run on a machine compiles them, on two cores.

A kernel is a function that numba compiles. A solver's *further* kernels are those that a trial run on a tiny problem
does not reach.
"""

import contextlib
import functools
import io

from layerplan.api.kinds import KINDS, kind_of
from layerplan.api.solver_specs import BuiltInSolver, resolve_solver
from layerplan.core.budget import Budget
from layerplan.core.cores import usable_cores
from layerplan.core.fields import Data, Problem
from layerplan.core.processes.jobs import ProcessJob
from layerplan.core.solver import Goal
from layerplan.core.validation import validated

MOST_COMPILING_SECONDS = 600
"""How long a second process may compile. It is stopped sooner, once the first has all that it needs."""


def load_kernels_for(problem: Problem, goal: Goal, chosen: BuiltInSolver) -> None:
    """Load or compile all the kernels that this solve may need: the solver's, and those for this goal and problem."""
    kind = kind_of(problem)
    compile_kernels(kind.name, chosen.name, chosen.options)
    kind.pipeline.load_kernels(goal)
    if chosen.solver.load_kernels_for:
        chosen.solver.load_kernels_for(problem, goal)


@functools.cache
def compile_kernels(kind_name: str, solver_name: str, options: Data | None = None) -> None:
    """Load or compile a solver's kernels by a trial run.

    Given the solver's `options`, its further kernels are loaded too. If the trial run has to compile, a second process
    meanwhile compiles those into the disk cache.
    """
    from layerplan.core.jit.decorators import announcing_compilation

    kind = KINDS[kind_name]
    chosen = _built_in(kind_name, solver_name)
    goal = validated(kind.goal, {})
    counts_iterations = chosen.solver.counts_iterations
    budget = Budget(iterations=1, sense=goal.sense) if counts_iterations else Budget(time_limit=0.0, sense=goal.sense)
    load_further = None if options is None else chosen.solver.load_kernels
    with contextlib.ExitStack() as jobs:

        def start_second_process() -> None:
            if counts_iterations and load_further and len(usable_cores()) > 1:
                arguments = (kind_name, solver_name, options)
                jobs.enter_context(ProcessJob(f"{__name__}:_compile_further", arguments, MOST_COMPILING_SECONDS))

        with announcing_compilation(start_second_process):
            kind.pipeline.run(kind.pipeline.sample(), goal, chosen.solver, chosen.options, budget)
            if load_further:
                load_further(options)


def _compile_further(_: object, kind_name: str, solver_name: str, options: Data) -> None:
    """Compile a solver's further kernels into the cache. This is what the second process runs."""
    load_kernels = _built_in(kind_name, solver_name).solver.load_kernels
    assert load_kernels
    with contextlib.redirect_stderr(io.StringIO()):  # the first process gives the same notices
        load_kernels(options)


def _built_in(kind_name: str, solver_name: str) -> BuiltInSolver:
    chosen = resolve_solver(KINDS[kind_name], solver_name, {})
    assert isinstance(chosen, BuiltInSolver)
    return chosen
