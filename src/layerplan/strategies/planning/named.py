"""Plan solvers that run the Benders decomposition of `auto` with one named scheduler for every subproblem."""

from dataclasses import replace

from layerplan.core.budget import Budget
from layerplan.core.fields import Data
from layerplan.core.solver import NoOptions, Solver
from layerplan.instances.planning.result import PlanGoal
from layerplan.strategies.planning import auto, pipeline
from layerplan.strategies.planning.subproblem import NamedScheduler, SubproblemOutcome


def planning_with(scheduler: Solver, min_seconds: float = 0.0) -> Solver:
    """Make a plan solver from a scheduler, whose options it takes. Each subproblem gets at least `min_seconds`."""

    def run(instance: auto.PlanInstance, options: Data, budget: Budget) -> SubproblemOutcome:
        return auto.solve(instance, NoOptions(), budget, NamedScheduler(scheduler, options, min_seconds))

    def load_kernels(options: Data) -> None:
        auto.solve(auto.PlanInstance(pipeline.sample(), PlanGoal()), NoOptions(), Budget(iterations=1, sense="max"))
        if scheduler.load_kernels:
            scheduler.load_kernels(options)

    return replace(scheduler, run=run, load_kernels=load_kernels)
