"""The climb of `auto`, with one named scheduler in all its trials. It takes that scheduler's options."""

from dataclasses import replace

from layerplan.core.budget import Budget
from layerplan.core.fields import Data
from layerplan.core.solver import NoOptions, Solver
from layerplan.instances.planning.result import PlanGoal
from layerplan.strategies.planning import auto, pipeline
from layerplan.strategies.planning.subproblem import Scheduler, Trial


def planning_with(scheduler: Solver, least_seconds: float = 0.0) -> Solver:
    def run(question: auto.Question, options: Data, budget: Budget) -> Trial:
        return auto.solve(question, NoOptions(), budget, Scheduler(scheduler, options, least_seconds))

    def load_kernels(options: Data) -> None:
        auto.solve(auto.Question(pipeline.sample(), PlanGoal()), NoOptions(), Budget(iterations=1, sense="max"))
        if scheduler.load_kernels:
            scheduler.load_kernels(options)

    return replace(scheduler, run=run, load_kernels=load_kernels)
