"""Three ways to make room for an urgent task, and what each costs the background.

The background is the tasks that were running before. A task's slack is the fraction of its elements that it can give
up.
"""

from fractions import Fraction

from layerplan.instances.mapping.problem import Mapping
from layerplan.strategies.mapping.live import Admission, LiveAccelerator

ITERATIONS = 10
"""The iterations after which one attempt to place a task gives up. They take about a millisecond."""


class Preempt:
    """The policy that takes single elements, as far as each task's slack allows."""

    preempts = True

    def __init__(self, problem: Mapping, seed: int) -> None:
        self.problem = problem
        self.live = LiveAccelerator(problem)
        self.seed = seed

    def admit(self, name: str) -> Admission:
        """Try to place one more copy of the problem's task, with a new seed."""
        self.seed += 1
        return self.live.admit(
            self.problem.task, name=name, preempt=self.preempts, iterations=ITERATIONS, seed=self.seed
        )

    def release(self, name: str) -> None:
        """End an urgent task, and give its elements back."""
        self.live.release(name)

    def slowdown(self) -> float:
        """Return the fraction of its frames that the mean background task is losing now. A paused one loses all."""
        now = {task.name: len(task.elements) for task in self.live.running}
        losses = [1 - now.get(task.name, 0) / len(task.elements) for task in self.problem.running if task.elements]
        return sum(losses) / len(losses) if losses else 0.0


class Wait(Preempt):
    """The policy that uses only free elements."""

    preempts = False


class Pause(Preempt):
    """The policy that takes any element from a task of lower priority, and pauses that task until it has all back."""

    def __init__(self, problem: Mapping, seed: int) -> None:
        yielding = tuple(task.model_copy(update={"slack": Fraction(1)}) for task in problem.running)
        super().__init__(problem.model_copy(update={"running": yielding}), seed)

    def admit(self, name: str) -> Admission:
        """Try to place one more copy of the problem's task, and pause every task that loses an element to it."""
        admission = super().admit(name)
        for preempted in admission.lost:
            self.live.release(preempted)
        return admission

    def release(self, name: str) -> None:
        """End an urgent task, and resume the paused tasks whose elements are all free."""
        super().release(name)
        active = {task.name for task in self.live.running}
        for task in self.problem.running:
            if task.name not in active and not any(map(self.live.owner, task.elements)):
                self.live.occupy(task)


POLICIES: dict[str, type[Preempt]] = {"preempt": Preempt, "wait": Wait, "pause": Pause}
