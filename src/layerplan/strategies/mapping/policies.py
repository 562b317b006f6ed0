"""Three ways to make room for an urgent task, and what each costs the background."""

from layerplan.instances.mapping.problem import Mapping
from layerplan.strategies.mapping.live import LiveAccelerator

ITERATIONS = 60
"""The search gives up after this much counted work, which is a few milliseconds, and the task waits."""


class Preempt:
    """Take single elements, as far as each task's slack allows."""

    def __init__(self, problem: Mapping, seed: int) -> None:
        self.problem, self.live, self.seed = problem, LiveAccelerator(problem), seed

    def admit(self, name: str) -> bool:
        return self._place(name, preempt=True)

    def release(self, name: str) -> None:
        self.live.release(name)

    def _place(self, name: str, preempt: bool) -> bool:
        self.seed += 1
        return bool(self.live.admit(self.problem.task, name=name, preempt=preempt, iterations=ITERATIONS, seed=self.seed))

    def slowdown(self) -> float:
        """The share of its frames that the mean background task is losing now. A paused one loses all."""
        now = {task.name: len(task.elements) for task in self.live.running}
        losses = [1 - now.get(task.name, 0) / len(task.elements) for task in self.problem.running if task.elements]
        return sum(losses) / len(losses) if losses else 0.0


class Wait(Preempt):
    """Use only free elements."""

    def admit(self, name: str) -> bool:
        return self._place(name, preempt=False)


class Pause(Preempt):
    """Pause whole tasks of lower priority, the least first, until there is room. One resumes when its elements are free."""

    def admit(self, name: str) -> bool:
        active, priority = {task.name for task in self.live.running}, self.problem.task.priority
        victims = [task for task in self.problem.running if task.name in active and task.priority < priority]
        victims.sort(key=lambda task: task.priority, reverse=True)
        while not (admitted := self._place(name, preempt=False)) and victims:
            self.live.release(victims.pop().name)
        self._resume()
        return admitted

    def release(self, name: str) -> None:
        super().release(name)
        self._resume()

    def _resume(self) -> None:
        active = {task.name for task in self.live.running}
        for task in self.problem.running:
            if task.name not in active and not any(map(self.live.owner, task.elements)):
                self.live.occupy(task)


POLICIES: dict[str, type[Preempt]] = {"preempt": Preempt, "wait": Wait, "pause": Pause}
