"""Three ways to make room for an urgent task, and what each costs the background."""

from fractions import Fraction

from layerplan.instances.mapping.problem import Mapping
from layerplan.strategies.mapping.live import Admission, LiveAccelerator

ITERATIONS = 10
"""One attempt gives up after this much counted work, which is about a millisecond."""


class Preempt:
    """Take single elements, as far as each task's slack allows."""

    preempts = True

    def __init__(self, problem: Mapping, seed: int) -> None:
        self.problem, self.live, self.seed = problem, LiveAccelerator(problem), seed

    def admit(self, name: str) -> Admission:
        self.seed += 1
        return self.live.admit(
            self.problem.task, name=name, preempt=self.preempts, iterations=ITERATIONS, seed=self.seed
        )

    def release(self, name: str) -> None:
        self.live.release(name)

    def slowdown(self) -> float:
        """The share of its frames that the mean background task is losing now. A paused one loses all."""
        now = {task.name: len(task.elements) for task in self.live.running}
        losses = [1 - now.get(task.name, 0) / len(task.elements) for task in self.problem.running if task.elements]
        return sum(losses) / len(losses) if losses else 0.0


class Wait(Preempt):
    """Use only free elements."""

    preempts = False


class Pause(Preempt):
    """Take any element of a lower priority, and pause its whole task until all its elements are free again."""

    def __init__(self, problem: Mapping, seed: int) -> None:
        yielding = tuple(task.model_copy(update={"slack": Fraction(1)}) for task in problem.running)
        super().__init__(problem.model_copy(update={"running": yielding}), seed)

    def admit(self, name: str) -> Admission:
        admission = super().admit(name)
        for victim in admission.lost:
            self.live.release(victim)
        return admission

    def release(self, name: str) -> None:
        super().release(name)
        active = {task.name for task in self.live.running}
        for task in self.problem.running:
            if task.name not in active and not any(map(self.live.owner, task.elements)):
                self.live.occupy(task)


POLICIES: dict[str, type[Preempt]] = {"preempt": Preempt, "wait": Wait, "pause": Pause}
