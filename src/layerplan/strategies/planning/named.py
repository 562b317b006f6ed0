"""The climb of `auto`, with one named scheduler in all its trials. It takes that scheduler's options."""

from dataclasses import replace

from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.planning.answer import PlanGoal
from layerplan.instances.solver import Solver
from layerplan.strategies.planning import auto, pipeline
from layerplan.strategies.planning.trials import Scheduler, Trial


def planning_with(scheduler: Solver, least_seconds: float = 0.0) -> Solver:
    def run(question: auto.Question, options: Data, budget: Budget) -> Trial:
        outcome = auto.solve(question, auto.Options(), budget, Scheduler(scheduler, options, least_seconds))
        if outcome.infeasible and not scheduler.proves:
            reason = f"{outcome.reason} (A search gives no proofs; `--solver auto` does.)"
            return replace(outcome, infeasible=False, reason=reason)
        return outcome

    def load_kernels(options: Data) -> None:
        auto.solve(auto.Question(pipeline.sample(), PlanGoal()), auto.Options(), Budget(iterations=1, sense="max"))
        if scheduler.load_kernels:
            scheduler.load_kernels(options)

    return replace(scheduler, run=run, load_kernels=load_kernels)
