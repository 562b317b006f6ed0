"""Following an exact solver's process: the one polling loop of every problem, for HiGHS and for CP-SAT."""

from collections.abc import Callable
from typing import Generic, TypeVar

from layerplan.core.budget import Budget
from layerplan.core.processes.jobs import ProcessJob

Solution = TypeVar("Solution")
POLL_SECONDS = 0.02
"""The longest wait for a message before looking at the clock and for Ctrl-C again."""
ILL_CONDITIONED = "The problem's numbers are too far apart for HiGHS's floating point, so its proofs were not used."


class ExactRun(Generic[Solution]):
    """An exact solver at work in another process. Its solutions and bounds go into the budget as they arrive."""

    def __init__(
        self,
        job: ProcessJob,
        budget: Budget,
        objective_of: Callable[[Solution], float | None],
        bound_of: Callable[[float], float] = float,
    ) -> None:
        """`objective_of` gives a solution's exact objective, or None if it is valid only within the solver's tolerance.

        `bound_of` turns the solver's bound into the problem's.
        """
        self._job = job
        self._budget = budget
        self._objective_of = objective_of
        self._bound_of = bound_of
        self.best: Solution | None = None
        """The solver's last solution that beat the incumbent."""
        self.rejected: Solution | None = None
        """The solver's last solution, if that was not valid."""

    @property
    def infeasible(self) -> bool:
        """Whether the solver proved that its model has no solution."""
        return bool(self._job.result == "infeasible")

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about how the solver ended."""
        return (ILL_CONDITIONED,) if self._job.result == "ill-conditioned" else ()

    def wait(
        self,
        until: Callable[[], bool] = lambda: False,
        meanwhile: Callable[[], None] | None = None,
        on_improvement: Callable[[Solution], None] = lambda solution: None,
    ) -> None:
        """Follow the solver until it ends, the budget is spent or `until` is true, and then stop it.

        `meanwhile` is called over and over in place of waiting, to do a short piece of other work each time.
        """
        with self._job:
            while self._job.running and not self._budget.spent and not until():
                if meanwhile:
                    meanwhile()
                seconds = 0.0 if meanwhile else min(POLL_SECONDS, max(0.0, self._budget.remaining))
                for message in self._job.poll(seconds):
                    if message.kind == "bound":
                        self._budget.record_bound(self._bound_of(message.value))
                    elif self._improves(message.value):
                        self.best = message.value
                        on_improvement(message.value)

    def _improves(self, solution: Solution) -> bool:
        objective = self._objective_of(solution)
        self.rejected = solution if objective is None else None
        return objective is not None and self._budget.record_objective(objective)
