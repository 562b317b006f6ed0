"""Changes that would make a workload fit. Each is solved and checked before it is offered."""

import itertools
import math
from fractions import Fraction
from typing import Any

from layerplan.core.budget import Budget
from layerplan.core.errors import InputError
from layerplan.core.fields import exact, spelled
from layerplan.instances.scheduling.checker import check_schedule
from layerplan.instances.scheduling.checker.jobs import lay_out
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload
from layerplan.instances.scheduling.edits import apply_fix
from layerplan.instances.scheduling.periods import hyperperiod
from layerplan.instances.scheduling.result import Edit, Fix, ScheduleGoal, ScheduleResult
from layerplan.instances.scheduling.round_periods import described, period_edit
from layerplan.strategies.scheduling.quick_search import quick_search

HEADROOMS = (1.02, 1.1, 1.25)
"""On a suggested deadline or speed-up, so that the schedule for it is not a needle in a haystack."""
SPEED_UPS = (1.5, 4, 16)
SPEED_UP_PRECISION = 0.03
MOST_SUSPECTS = 4
MOST_RUNS_PER_JOB = 20_000


def _rounded_up(value: float) -> float:
    unit = Fraction(10) ** (math.floor(math.log10(value)) - 2) if value else Fraction(1)
    return float(math.ceil(Fraction(value) / unit) * unit)


class Fixer:
    """Finds the fixes of a workload that has no schedule. `rate_fix` finds one more kind with it."""

    def __init__(self, compiled: CompiledWorkload, suspects: list[str]) -> None:
        self.compiled, self.workload, self.timings = compiled, compiled.workload, compiled.workload.timings()
        self.tasks = {task.name: task for task in self.workload.tasks}
        self.suspects = sorted(suspects, key=lambda name: self.tasks[name].weight)[:MOST_SUSPECTS]
        """The tasks to change first: those in the conflict that matter least."""

    def solved(self, fix: Fix, budget: Budget, share: float, polish: bool = False) -> Fix | None:
        """The fix with a schedule that shows it, if a short search finds one."""
        try:
            workload = apply_fix(self.workload, fix)
            compiled = compile_workload(workload, ScheduleGoal(per_job=self.compiled.goal.per_job or fix.per_job))
        except InputError:  # the change runs into a limit
            return None
        if (placement := quick_search(compiled, budget, share, first_is_enough=not polish)) is None:
            return None
        return self._checked(fix.model_copy(update={"tasks": compiled.schedule(placement)}))

    def _checked(self, fix: Fix) -> Fix | None:
        return fix if check_schedule(apply_fix(self.workload, fix), ScheduleResult(tasks=fix.tasks)).valid else None

    def editing(self, change: Any, edits: list[Edit]) -> Fix:
        """The untested fix that makes these edits."""
        return Fix(change=change, text=f"Set {described(edits, self.workload.unit)}.", edits=edits)

    def with_followers(self, names: set[str], both_ways: bool = False) -> list[str]:
        """The tasks and all that come `after` them, in file order. With `both_ways`, their leaders too."""
        links = [(leader, task.name) for task in self.workload.tasks for leader in task.after]
        links += [(second, first) for first, second in links] * both_ways
        while more := {second for first, second in links if first in names} - names:
            names = names | more
        return [name for name in self.tasks if name in names]

    def per_job(self, budget: Budget) -> Fix | None:
        cycle = hyperperiod(self.compiled.periods)
        runs = sum(len(task.layers) * cycle / timing.period for task, timing in self.compiled.tasks)
        if self.compiled.goal.per_job or len(self.compiled.periods) == 1 or runs > MOST_RUNS_PER_JOB:
            return None
        text = "Add --per-job, which gives each job its own devices and starts."
        return self.solved(Fix(change="per_job", text=text, per_job=True), budget, 1.0)

    def speed_up(self, budget: Budget) -> Fix | None:
        def fits(factor: float) -> bool:
            compiled = compile_workload(self.workload, self.compiled.goal, stretch=1 / exact(f"{factor:.4g}"))
            return quick_search(compiled, budget, 0.3) is not None

        low, high = 1.0, next((factor for factor in SPEED_UPS if not budget.spent and fits(factor)), None)
        if high is None:
            return None
        enough = budget.remaining * 0.3
        while high / low > 1 + SPEED_UP_PRECISION and not budget.spent and budget.remaining >= enough:
            middle = math.sqrt(low * high)
            low, high = (low, middle) if fits(middle) else (middle, high)
        for factor in (_rounded_up(high * headroom) for headroom in HEADROOMS):
            text = f"Make every layer and transfer {factor:g} times as fast, as by a higher clock or lighter networks."
            if fix := self.solved(Fix(change="speed_up", text=text, speed_up=factor), budget, 0.7):
                return fix
        return None

    def deadline(self, budget: Budget) -> Fix | None:
        """Let one suspect be as late as it likes, or else all tasks, and see how late they need to be."""
        shortest = dict(
            zip(self.timings, self.compiled.arrays.shortest[self.compiled.arrays.first_job[:-1]], strict=True)
        )
        for names in [*(self.with_followers({name}) for name in self.suspects), list(self.tasks)]:
            loose = {
                name: float(timing.deadline + 3 * timing.period) + 3 * self.compiled.time(shortest[name])
                for name, timing in self.timings.items()
                if name in names
            }
            share = 0.6 if len(names) == len(self.tasks) else 0.25
            if budget.spent or not (found := self.solved(self._new_deadlines(loose), budget, share, polish=True)):
                continue
            jobs = lay_out(apply_fix(self.workload, found), found.tasks)
            worst = {name: max(job.response for job in jobs[name]) for name in names}
            late = {name: response for name, response in worst.items() if response > self.timings[name].deadline}
            # Prefer deadlines that a fresh search meets at once.
            for headroom in HEADROOMS:
                fix = self._new_deadlines({name: _rounded_up(headroom * response) for name, response in late.items()})
                if solved := self.solved(fix, budget, 0.4):
                    return solved
            return self._checked(fix.model_copy(update={"tasks": found.tasks}))
        # A longer deadline also gives a sporadic task a longer slot, which may be what it lacks.
        for factor, name in itertools.product((2, 4), (x for x in self.suspects if self.tasks[x].min_gap)):
            edit = Edit(task=name, key="deadline", value=spelled(factor * self.timings[name].deadline))
            if solved := self.solved(self.editing("deadline", [edit]), budget, 0.4):
                return solved
        return None

    def _new_deadlines(self, deadlines: dict[str, float]) -> Fix:
        edits = [Edit(task=name, key="deadline", value=spelled(exact(f"{x:.6g}"))) for name, x in deadlines.items()]
        # A sporadic task's slot follows from its deadline, unless it is pinned.
        drifting = [x for x in deadlines if self.tasks[x].min_gap and not (self.tasks[x].period or self.tasks[x].rate)]
        pinned = [period_edit(self.tasks[name], self.workload.unit, self.timings[name].period) for name in drifting]
        return self.editing("deadline", edits + pinned)
