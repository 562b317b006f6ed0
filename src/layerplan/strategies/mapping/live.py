"""An accelerator in service: prepared once, it admits, preempts and releases tasks.

An element is one processing element of the accelerator.
"""

import functools
import time
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from layerplan.core.budget import Budget
from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.jit.decorators import announcing_compilation
from layerplan.core.result import Status
from layerplan.core.solver import NoOptions
from layerplan.core.validation import validated
from layerplan.instances.mapping.accelerator import layout
from layerplan.instances.mapping.checker import check_placement
from layerplan.instances.mapping.memo import memoized
from layerplan.instances.mapping.network import Network
from layerplan.instances.mapping.problem import Mapping, Running, Setting, Terms
from layerplan.instances.mapping.target_graph import target_graph_of
from layerplan.strategies.mapping import auto, stages
from layerplan.strategies.mapping.warm_up import load_kernels

NO_ROOM = "No placement was found on the elements that are free or can be spared."


@dataclass(frozen=True)
class Admission:
    """The answer to a request to admit a task. It is true if the task was admitted."""

    status: Status
    """`optimal` or `feasible` if the task was admitted, and otherwise `infeasible` or `unknown`."""
    seconds: float
    """The time that the decision took."""
    placement: dict[str, str] | None = None
    """The name of each node's element, or None if the task was refused."""
    cost: float | None = None
    """The sum of traffic × hops, plus the price of the elements that were taken from running tasks."""
    lost: dict[str, list[str]] = field(default_factory=dict)
    """The elements taken from each running task."""
    reason: str | None = None
    """Why the task was refused."""

    def __bool__(self) -> bool:
        return self.placement is not None


class LiveAccelerator:
    """An accelerator in service, which admits, preempts and releases tasks. Use it from one thread at a time.

    Each element has a stack of claims, and the last one runs on it. So elements go back to whoever is next in line, in
    whatever order tasks end.
    """

    def __init__(self, accelerator: Any, **setting: Any) -> None:
        """Prepare an accelerator with `max_hops`, `max_temperature` and `running`.

        A whole `Mapping` may be given instead. Its task is ignored.
        """
        if isinstance(accelerator, Setting):
            setting = {key: getattr(accelerator, key) for key in Setting.model_fields} | setting
        self._setting = validated(Setting, {"accelerator": accelerator} | setting)
        self._whole: dict[str, Running] = {}
        """Each task with all the elements that it started on."""
        self._present: dict[str, Running] = {}
        """Each task with only the elements that it runs on now."""
        self._claims: dict[str, list[str]] = {}
        """By element: the names of the tasks that claim it, oldest first."""
        self._options = NoOptions()
        with announcing_compilation():
            load_kernels()
            target_graph = target_graph_of(self._setting.accelerator)
            target_graph.prepare(self._setting.max_hops, self._setting.max_temperature)
        _ = target_graph.distances(), target_graph.is_bipartite  # or the first hard admission would pay for them
        for task in self._setting.running:
            self.occupy(task)

    @property
    def running(self) -> tuple[Running, ...]:
        """Each task with the elements that it has now, and the number that it has lost."""
        return tuple(self._present.values())

    def owner(self, element: str) -> str | None:
        """Return the name of the task that runs on an element now, or None if it is free."""
        claims = self._claims.get(element)
        return claims[-1] if claims else None

    def problem_for(self, task: Network) -> Mapping:
        """Return the problem that admitting this task would solve now, to save, draw or give another solver."""
        return Mapping.model_construct(None, **self._setting.__dict__ | {"running": self.running, "task": task})

    def admit(
        self,
        task: Any,
        *,
        name: str | None = None,
        slack: float | str = 0,
        preempt_cost: float = 10,
        preempt: bool = True,
        first: bool = True,
        time_limit: float | None = 0.1,
        iterations: int | None = None,
        seed: int = 0,
    ) -> Admission:
        """Place a `Network`, a dict or a NetworkX graph, and hold its elements until `release`.

        `slack` and `preempt_cost` are its own terms for later arrivals. A refusal changes nothing. With `first=False`
        the whole time limit goes into lowering the cost. `iterations` replaces the time limit by counted work.
        """
        began = time.perf_counter()
        task = task if isinstance(task, Network) else validated(Network, task)
        name = name or task.name
        terms = _terms(slack, preempt_cost)
        self._require_new(name)
        if not (iterations or time_limit or 0) > 0:
            raise InputError("give a `time_limit` or a number of `iterations` above zero")
        problem = self.problem_for(task)
        if not preempt:
            problem = problem.model_copy(update={"running": tuple(map(_unyielding, problem.running))})
        seed %= 2**64  # NumPy refuses negative seeds
        budget = Budget(None if iterations else time_limit, iterations, seed=seed, began=began)
        limit = stages.prepare(problem, first, budget)
        outcome = stages.attempt(limit, auto.SOLVER, self._options, budget)
        if outcome.solution is None:
            return Admission(
                "infeasible" if outcome.infeasible else "unknown", budget.elapsed, reason=outcome.reason or NO_ROOM
            )
        placement = limit.compiled.placement(outcome.solution)
        verdict = check_placement(problem, placement)
        if not verdict.valid:
            raise RuntimeError(f"the search returned an invalid placement: {verdict.violations[0]}")
        elements = tuple(placement.values())
        lost = self._claim(Running.model_construct(name=name, priority=task.priority, elements=elements, **terms))
        return Admission("optimal" if budget.proven else "feasible", budget.elapsed, placement, verdict.objective, lost)

    def occupy(self, task: Running) -> None:
        """Start a task on free elements of its own choosing."""
        self._require_new(task.name)
        number = layout(self._setting.accelerator).number
        for element in task.elements:
            if element not in number:
                raise InputError(f"task {quoted(task.name)}: {unknown('element', element, number)}")
            owner = self.owner(element)
            if owner:
                raise InputError(
                    f"task {quoted(task.name)}: {quoted(element)} is owned by {quoted(owner)}; release that"
                )
        if len(set(task.elements)) < len(task.elements):
            raise InputError(f"task {quoted(task.name)}: an element is listed twice; remove one")
        self._claim(task)

    def release(self, name: str) -> dict[str, list[str]]:
        """End a task. Returns the elements that each other task gets back."""
        if name not in self._whole:
            raise InputError(unknown("task", name, self._whole))
        returned: dict[str, list[str]] = {}
        for element in self._whole.pop(name).elements:
            claims = self._claims[element]
            if claims[-1] == name and len(claims) > 1:
                returned.setdefault(claims[-2], []).append(element)
            claims.remove(name)
        del self._present[name]
        self._refresh(returned)
        return returned

    def _require_new(self, name: str) -> None:
        if name in self._whole:
            raise InputError(f"a task named {quoted(name)} is running; release it, or give this one another `name`")

    def _claim(self, task: Running) -> dict[str, list[str]]:
        """Put a task on top of its elements' stacks, and return what each other task loses."""
        lost: dict[str, list[str]] = {}
        for element in task.elements:
            claims = self._claims.setdefault(element, [])
            if claims:
                lost.setdefault(claims[-1], []).append(element)
            claims.append(task.name)
        self._whole[task.name] = self._present[task.name] = task
        self._refresh(lost)
        return lost

    def _refresh(self, names: dict[str, list[str]]) -> None:
        """Recompute which elements these tasks hold now, and how many they have lost."""
        for name in names:
            whole = self._whole[name]
            kept = tuple(element for element in whole.elements if self._claims[element][-1] == name)
            lost = whole.lost + len(whole.elements) - len(kept)
            self._present[name] = whole.model_copy(update={"elements": kept, "lost": lost})


@functools.lru_cache(typed=True)
def _terms(slack: float | str, preempt_cost: float) -> dict[str, Any]:
    return dict(validated(Terms, {"slack": slack, "preempt_cost": preempt_cost}))


@memoized
def _unyielding(task: Running) -> Running:
    """Return a copy of a running task that gives up no elements."""
    return task.model_copy(update={"slack": Fraction(0)})
