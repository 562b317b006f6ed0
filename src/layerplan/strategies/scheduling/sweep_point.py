"""One point of a sweep: a workload's strictly periodic and per-job margins, within one short budget.

A margin is the largest factor on all times at which a schedule exists. A *bracket* holds what is known of one: `fits`
is the largest factor with a schedule (or 0), and `impossible` the least that is proven to have none.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.errors import InputError
from layerplan.formulations.scheduling.certificates import infeasibility_certificate
from layerplan.instances.scheduling.checker.capacities import constant_use
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import MarginLimit, ScheduleGoal
from layerplan.strategies.scheduling.margin import FAILURES_TO_STALL, PERIODIC_SHARE, adopt_periodic
from layerplan.strategies.scheduling.margin_bracket import SMALLEST, MarginBracket
from layerplan.strategies.scheduling.margin_search import MarginSearch

SECOND_PERIODIC_SHARE = 0.2
"""The share of the time left for a second strictly periodic search, while it is open whether one fits."""
NEARLY_FITS = 0.9
"""A strictly periodic search that has stalled below this margin gets no second turn, since 1 is out of its reach."""
PER_JOB_TRIAL_SHARE = 0.4
"""The share of the time left after which a per-job search that has found nothing wider gives way to the periodic one.

That happens where the hyperperiod is very long, and only if the periodic search has not stalled itself.
"""


class PointMargins(NamedTuple):
    """The two brackets of one workload."""

    periodic: MarginBracket
    per_job: MarginBracket
    """The same bracket as `periodic` if each task has one job, or if the hyperperiod is too long to unroll."""
    remark: str | None = None
    """Why the per-job margin is missing, or may be far too low."""
    covers_per_job: bool = True
    """Whether what is proven for `per_job` holds for all per-job schedules."""

    @property
    def widest(self) -> MarginBracket:
        """The bracket with the wider schedule."""
        return self.periodic if self.periodic.fits > self.per_job.fits else self.per_job


def point_margins(workload: Workload, budget: Budget) -> PointMargins:
    """Search for both margins. The per-job one is never the smaller, so it gets most of the time."""

    def bracket(per_job: bool) -> MarginBracket:
        compiled = compile_workload(workload, ScheduleGoal(objective="margin", per_job=per_job))
        return MarginBracket(compiled, budget.sub_budget(budget.remaining, budget.iterations, sense="max"))

    periodic = bracket(per_job=False)
    periodic_search = MarginSearch(periodic)
    if len(periodic.compiled.periods) == 1:
        periodic_search.run()
        return PointMargins(periodic, periodic)
    periodic_search.run(FAILURES_TO_STALL, PERIODIC_SHARE * budget.remaining)
    has_stalled = periodic_search.failures >= FAILURES_TO_STALL
    if periodic.fits < 1 < periodic.impossible and (periodic.fits >= NEARLY_FITS or not has_stalled):
        periodic_search.run(seconds=SECOND_PERIODIC_SHARE * budget.remaining)
    try:
        per_job = bracket(per_job=True)
    except InputError as error:
        periodic_search.run()
        return PointMargins(periodic, periodic, f"Only strictly periodic schedules were tried, since {error}.", False)
    adopt_periodic(per_job, periodic)
    per_job_search = MarginSearch(per_job)
    per_job_search.run(seconds=PER_JOB_TRIAL_SHARE * budget.remaining)
    if per_job.fits <= periodic.fits and not per_job_search.failures and not per_job.is_closed:
        periodic_search.run(FAILURES_TO_STALL)
        adopt_periodic(per_job, periodic)
    per_job_search.run()
    if per_job_search.has_settled or budget.iterations:
        return PointMargins(periodic, per_job)
    remark = "The per-job search was cut short, so the margin may be much wider. Try a longer --time-limit"
    return PointMargins(periodic, per_job, f"{remark}, or rates that divide each other.")


def why_no_margin(bracket: MarginBracket) -> tuple[MarginLimit | None, str | None]:
    """For a bracket without any schedule, return the limit that no faster board would meet, and the reason in words."""
    if not bracket.is_closed:
        return None, bracket.refusal.reason
    fastest = bracket.at(SMALLEST)
    reason = f"No faster board would help. {infeasibility_certificate(bracket.compiled)}"
    return _limit_at_any_speed(fastest), reason


def _limit_at_any_speed(fastest: CompiledWorkload) -> MarginLimit | None:
    """The first capacity that the constant uses exceed, or else the first chain whose waits exceed a limit."""
    workload = fastest.workload
    for resource, capacity in workload.capacity.items():
        if constant_use(workload, resource, workload.tasks) > capacity:
            return MarginLimit("capacity", resource)
    chains = fastest.relaxed.chains
    too_slow = np.flatnonzero((chains.least_age > chains.max_age) | (chains.least_reaction > chains.max_reaction))
    return MarginLimit("chain", fastest.chains[too_slow[0]].name) if len(too_slow) else None
