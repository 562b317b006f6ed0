"""Find fixes: changes that would give a workload a schedule. Each is solved and checked before it is offered."""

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
from layerplan.instances.scheduling.result import Conflict, Edit, Fix, ScheduleGoal, ScheduleResult
from layerplan.instances.scheduling.round_periods import described, period_edit
from layerplan.strategies.scheduling.quick_search import quick_search

HEADROOMS = (1.02, 1.1, 1.25)
"""The factors tried in turn on a suggested deadline or speed-up, until a new search easily finds its schedule."""
SPEED_UPS = (1.5, 4, 16)
"""The speed-ups tried in turn, to find an upper end for the bisection."""
SPEED_UP_PRECISION = 0.03
"""The relative width at which that bisection stops. A smaller value suggests a smaller speed-up, after more trials."""
MOST_SUSPECTS = 4
"""How many tasks are each tried as the only one to change."""
MOST_LAYER_RUNS = 20_000
"""--per-job is not tried if the hyperperiod holds more runs of layers than this."""
EXTRA_PERIODS = 3
"""To lift a deadline, it is lengthened by this many times the task's period plus its shortest response."""
SPORADIC_DEADLINE_FACTORS = (2, 4)
"""The factors tried on a sporadic task's deadline, if nothing else helps."""
BISECTION_SHARE = 0.3
"""The share of the time left that one trial gets in the bisection on the speed-up.

Here and in the shares below, a larger value makes each trial more reliable, and leaves time for fewer.
"""
SPEED_UP_SHARE = 0.7
"""The share of the time left for finding a schedule at the speed-up that is to be suggested."""
ONE_DEADLINE_SHARE = 0.25
"""The share of the time left for a trial that relaxes the deadlines of only some tasks."""
ALL_DEADLINES_SHARE = 0.6
"""The share of the time left for the trial that relaxes every task's deadline."""
CONFIRMING_SHARE = 0.4
"""The share of the time left for finding a schedule with the deadlines that are to be suggested."""


def rounded_up(value: float) -> float:
    """Round up to three significant digits."""
    unit = Fraction(10) ** (math.floor(math.log10(value)) - 2) if value else Fraction(1)
    return float(math.ceil(Fraction(value) / unit) * unit)


class FixFinder:
    """Finds the fixes of a workload that has no schedule. `rate_fix` and `limit_fixes` find more kinds with it.

    The `conflict` is a set of tasks that has no schedule by itself, and the `suspects` are the tasks to blame first.
    """

    def __init__(self, compiled: CompiledWorkload, conflict: Conflict, suspects: list[str]) -> None:
        self.compiled = compiled
        self.conflict = conflict
        self.workload = compiled.workload
        self.timings = compiled.workload.timings()
        self.tasks = {task.name: task for task in self.workload.tasks}
        self.suspects = sorted(suspects, key=lambda name: self.tasks[name].weight)[:MOST_SUSPECTS]
        """The tasks to change first: those in the conflict that have the least weight."""

    def confirmed_by_search(self, fix: Fix, budget: Budget, share: float, polish: bool = False) -> Fix | None:
        """Return the fix with a schedule that shows it, if a search finds one in this share of the time left.

        With `polish`, the search goes on improving after its first schedule.
        """
        try:
            workload = apply_fix(self.workload, fix)
            compiled = compile_workload(workload, ScheduleGoal(per_job=self.compiled.goal.per_job or fix.per_job))
        except InputError:  # the change runs into a limit
            return None
        placement = quick_search(compiled, budget, share, first_is_enough=not polish)
        if placement is None:
            return None
        return self.confirmed_by_checker(fix.model_copy(update={"tasks": compiled.schedule(placement)}))

    def confirmed_by_checker(self, fix: Fix) -> Fix | None:
        """Return the fix if its schedule passes the checker."""
        return fix if check_schedule(apply_fix(self.workload, fix), ScheduleResult(tasks=fix.tasks)).valid else None

    def editing(self, change: Any, edits: list[Edit]) -> Fix:
        """Return the untested fix that makes these edits."""
        return Fix(change=change, text=f"Set {described(edits, self.workload.unit)}.", edits=edits)

    def with_followers(self, names: set[str], both_ways: bool = False) -> list[str]:
        """Return the tasks and all that come `after` them, in file order. `both_ways` also follows `after` back."""
        links = [(leader, task.name) for task in self.workload.tasks for leader in task.after]
        if both_ways:
            links += [(second, first) for first, second in links]
        while more := {second for first, second in links if first in names} - names:
            names = names | more
        return [name for name in self.tasks if name in names]

    def per_job(self, budget: Budget) -> Fix | None:
        """Try --per-job, unless it is already on, changes nothing, or makes the problem too large."""
        cycle = hyperperiod(self.compiled.periods)
        runs = sum(len(task.layers) * cycle / timing.period for task, timing in self.compiled.tasks)
        if self.compiled.goal.per_job or len(self.compiled.periods) == 1 or runs > MOST_LAYER_RUNS:
            return None
        text = "Add --per-job, which gives each job its own devices and starts."
        return self.confirmed_by_search(Fix(change="per_job", text=text, per_job=True), budget, 1.0)

    def speed_up(self, budget: Budget) -> Fix | None:
        """Find, by bisection, a small factor by which all layers and transfers would have to be faster."""

        def fits(factor: float) -> bool:
            compiled = compile_workload(self.workload, self.compiled.goal, stretch=1 / exact(f"{factor:.4g}"))
            return quick_search(compiled, budget, BISECTION_SHARE) is not None

        low = 1.0
        high = next((factor for factor in SPEED_UPS if not budget.spent and fits(factor)), None)
        if high is None:
            return None
        kept_back = budget.remaining * BISECTION_SHARE
        while high / low > 1 + SPEED_UP_PRECISION and not budget.spent and budget.remaining >= kept_back:
            middle = math.sqrt(low * high)
            if fits(middle):
                high = middle
            else:
                low = middle
        for factor in (rounded_up(high * headroom) for headroom in HEADROOMS):
            text = f"Make every layer and transfer {factor:g} times as fast, as by a higher clock or lighter networks."
            if fix := self.confirmed_by_search(
                Fix(change="speed_up", text=text, speed_up=factor), budget, SPEED_UP_SHARE
            ):
                return fix
        return None

    def deadline(self, budget: Budget) -> Fix | None:
        """Find longer deadlines: lift one suspect's, or else all tasks', and see what responses the tasks then get."""
        arrays = self.compiled.arrays
        shortest = dict(zip(self.timings, arrays.shortest[arrays.first_job[:-1]], strict=True))
        for names in [*(self.with_followers({name}) for name in self.suspects), list(self.tasks)]:
            loose = {
                name: float(timing.deadline + EXTRA_PERIODS * timing.period)
                + EXTRA_PERIODS * self.compiled.time(shortest[name])
                for name, timing in self.timings.items()
                if name in names
            }
            share = ALL_DEADLINES_SHARE if len(names) == len(self.tasks) else ONE_DEADLINE_SHARE
            found = (
                None
                if budget.spent
                else self.confirmed_by_search(self._new_deadlines(loose), budget, share, polish=True)
            )
            if not found:
                continue
            jobs = lay_out(apply_fix(self.workload, found), found.tasks)
            worst = {name: max(job.response for job in jobs[name]) for name in names}
            late = {name: response for name, response in worst.items() if response > self.timings[name].deadline}
            # Prefer deadlines that a fresh search meets at once.
            for headroom in HEADROOMS:
                fix = self._new_deadlines({name: rounded_up(headroom * response) for name, response in late.items()})
                if solved := self.confirmed_by_search(fix, budget, CONFIRMING_SHARE):
                    return solved
            return self.confirmed_by_checker(fix.model_copy(update={"tasks": found.tasks}))
        # A sporadic task (one with a `min_gap`) is served in a periodic slot. A longer deadline also lengthens that
        # slot's period, which may be what it lacks.
        sporadic = [name for name in self.suspects if self.tasks[name].min_gap]
        for factor, name in itertools.product(SPORADIC_DEADLINE_FACTORS, sporadic):
            edit = Edit(task=name, key="deadline", value=spelled(factor * self.timings[name].deadline))
            if solved := self.confirmed_by_search(self.editing("deadline", [edit]), budget, CONFIRMING_SHARE):
                return solved
        return None

    def _new_deadlines(self, deadlines: dict[str, float]) -> Fix:
        """Return the untested fix that sets these deadlines and leaves every period as it is."""
        edits = [
            Edit(task=name, key="deadline", value=spelled(exact(f"{deadline:.6g}")))
            for name, deadline in deadlines.items()
        ]
        # A sporadic task's period follows from its deadline unless it is stated, so state the present one.
        for name in deadlines:
            task = self.tasks[name]
            if task.min_gap and not (task.period or task.rate):
                edits.append(period_edit(task, self.workload.unit, self.timings[name].period))
        return self.editing("deadline", edits)
