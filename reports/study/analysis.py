"""What the runs of a study say, measured against the best answer and the best bound that any of them reached.

A study runs each solver on each instance with each seed. A run reaches the target once it is within a given fraction of
the best answer.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from layerplan.core.result import CLAIM_TOLERANCE, Sense
from layerplan.reports.study.design import PlannedRun
from layerplan.reports.study.execution import RunSummary, this_release

Key = TypeVar("Key")
FAULTS = ("invalid", "error", "timeout", "late")
"""The statuses of runs whose solver failed."""
TIE = 1e-6
"""Two objectives that differ by less than this fraction count as equal."""
GRACE_SHARE = 0.1
"""For what share of the time limit an answer still counts after the limit, since stopping takes a moment."""
GRACE_SECONDS = 0.1
"""The seconds that are added to that grace."""
FIRST_RELEASE = "0.1.0"
"""The release that made the runs whose keys name none."""


@dataclass(frozen=True)
class ScoredRun:
    """One run of a study, measured against the best that any run reached on the same instance."""

    instance: str
    solver: str
    seed: int
    status: str
    """A result's status, or one of `FAULTS`."""
    objective: float | None
    bound: float | None
    seconds: float
    gap: float | None
    """The distance to the best answer of any run, as a fraction of that answer."""
    proven_gap: float | None
    """The distance to the optimum if it is known, or else to the best bound of any run, as a fraction of the larger."""
    seconds_to_target: float | None
    """When the run reached the target or proved that there is no answer, or None if it did neither."""
    reason: str | None
    key: str
    """The run's name in the study's journal, and that of its files."""
    qualities: list[tuple[float, float]]
    """Pairs of seconds and quality. Quality is 1 for the best answer of any run, and 0.5 for one twice as bad."""

    @property
    def decided(self) -> bool:
        """Whether it found a valid answer, or proved that there is none."""
        return self.objective is not None or self.status == "infeasible"

    @property
    def quality(self) -> float:
        """The quality at its end, or 0 if it decided nothing."""
        return self.qualities[-1][1] if self.qualities else 0.0


def mean_of(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are not None, or None if all are."""
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def grouped(runs: Iterable[ScoredRun], by: Callable[[ScoredRun], Key]) -> dict[Key, list[ScoredRun]]:
    """The runs by the value that `by` gives each, in order of first appearance."""
    groups = defaultdict(list)
    for run in runs:
        groups[by(run)].append(run)
    return dict(groups)


def success(runs: list[ScoredRun]) -> float:
    """The fraction of runs that decided their instance."""
    return statistics.fmean(run.decided for run in runs)


def mean_gap(runs: list[ScoredRun]) -> float | None:
    """The mean gap to the best answer, over the runs that have an answer."""
    return mean_of(run.gap for run in runs)


def mean_proven_gap(runs: list[ScoredRun]) -> float | None:
    """The mean gap to the optimum or best bound, over the runs that have an answer."""
    return mean_of(run.proven_gap for run in runs)


def mean_quality(runs: list[ScoredRun]) -> float:
    """The mean final quality, in which a run with no answer counts as 0."""
    return statistics.fmean(run.quality for run in runs)


def median_time_to_target(runs: list[ScoredRun]) -> float | None:
    """The median seconds to the target, or None unless more than half of the runs reached it."""
    median = statistics.median(math.inf if x.seconds_to_target is None else x.seconds_to_target for x in runs)
    return None if median == math.inf else median


class Study:
    """A finished comparison of solvers: every scored run, and the groupings that its report needs."""

    def __init__(
        self, planned_runs: list[PlannedRun], finished: dict[str, RunSummary], sense: Sense, target: float, release: str
    ) -> None:
        self.sense = sense
        self.target = target
        """The fraction by which a run may be worse than the best answer, and still have reached the target."""
        self.release = release or FIRST_RELEASE
        self.is_current = release == this_release()
        """Whether the layerplan that is installed made its runs."""
        self.kind = planned_runs[0].instance.kind
        self.settings = planned_runs[0].settings
        self.solvers = list(dict.fromkeys(planned.specification.label for planned in planned_runs))
        self.parameters_of: dict[str, dict[str, Any]] = {
            planned.instance.name: planned.instance.parameters for planned in planned_runs
        }
        by_instance: dict[str, list[tuple[PlannedRun, str]]] = defaultdict(list)
        for planned in planned_runs:
            by_instance[planned.instance.name].append((planned, planned.key(release)))
        self.overruled: dict[str, PlannedRun] = {}
        """The runs whose own result does not stand, since it was disproved or late, by their keys."""
        self.runs = [run for keyed in by_instance.values() for run in self._scored(keyed, finished)]
        self.machines = sorted({finished[run.key].machine for run in self.runs} - {""})
        self.by_solver = grouped(self.runs, lambda run: run.solver)
        self.seeds = sorted({run.seed for run in self.runs})

    def _scored(self, keyed: list[tuple[PlannedRun, str]], finished: dict[str, RunSummary]) -> list[ScoredRun]:
        """Score the runs of one instance, each given with its key in `finished`."""
        sign = 1 if self.sense == "min" else -1  # so that a smaller `sign * objective` is always better

        def best_of(summaries: list[RunSummary]) -> float | None:
            return min(
                (x.objective for x in summaries if x.objective is not None), key=lambda x: sign * x, default=None
            )

        claimed = [finished[key] for _, key in keyed]
        best_at_any_time = best_of(claimed)  # even a late answer can disprove another run's claim
        summaries = [_in_time(_refuted(x, best_at_any_time, sign), self.settings["time_limit"]) for x in claimed]
        best = best_of(summaries)
        bound = max((x.bound for x in summaries if x.bound is not None), key=lambda x: sign * x, default=None)
        if any(summary.status == "optimal" for summary in summaries):
            bound = best

        def excess(objective: float, reference: float, scale: float) -> float:
            """How much worse `objective` is than `reference`, as a fraction of `scale`."""
            return max(0.0, sign * (objective - reference)) / (abs(scale) or abs(objective) or 1.0)

        runs = []
        for (planned, key), summary in zip(keyed, summaries, strict=True):
            if summary != finished[key]:
                self.overruled[key] = planned
            gap = proven_gap = None
            reached = summary.seconds if summary.status == "infeasible" else None
            qualities = [] if reached is None else [(reached, 1.0)]
            if summary.objective is not None and best is not None:
                gap = excess(summary.objective, best, best)
                if bound is not None:
                    proven_gap = excess(summary.objective, bound, max(abs(bound), abs(summary.objective)))
                reached = next((at for at, x in summary.trace if excess(x, best, best) <= self.target + TIE), None)
                qualities = [(at, max(0, 1 - excess(x, best, max(abs(x), abs(best))))) for at, x in summary.trace]
            run = ScoredRun(
                instance=planned.instance.name,
                solver=planned.specification.label,
                seed=planned.seed,
                status=summary.status,
                objective=summary.objective,
                bound=summary.bound,
                seconds=summary.seconds,
                gap=gap,
                proven_gap=proven_gap,
                seconds_to_target=reached,
                reason=summary.reason,
                key=key,
                qualities=qualities,
            )
            runs.append(run)
        return runs

    def rounded_quality(self, solver: str) -> float:
        """A solver's mean quality, rounded so that two solvers which differ only by noise tie."""
        return round(mean_quality(self.by_solver[solver]), 5)

    def ranking(self) -> list[str]:
        """The solvers, best first: by mean quality, and then by time to the target."""

        def standing(solver: str) -> tuple[float, float]:
            seconds = median_time_to_target(self.by_solver[solver])
            return -self.rounded_quality(solver), math.inf if seconds is None else seconds

        return sorted(self.solvers, key=standing)

    def swept(self) -> list[str]:
        """The generator's parameters that differ among the instances."""
        options = dict.fromkeys(key for parameters in self.parameters_of.values() for key in parameters)
        return [key for key in options if len({str(x[key]) for x in self.parameters_of.values() if key in x}) > 1]


def _in_time(summary: RunSummary, time_limit: float | None) -> RunSummary:
    """The summary without whatever came after the time limit. If no answer came in time, it is marked late."""
    cutoff = math.inf if time_limit is None else (1 + GRACE_SHARE) * time_limit + GRACE_SECONDS
    if summary.seconds <= cutoff or summary.status in (*FAULTS, "unknown"):
        return summary
    took = f"It took {summary.seconds:.3g} s of a limit of {time_limit:g} s"
    trace = [(at, objective) for at, objective in summary.trace if at <= cutoff]
    if not trace:
        return replace(
            summary, status="late", objective=None, bound=None, trace=[], reason=f"{took}, so it does not count."
        )
    if trace == summary.trace and summary.status == "feasible":
        return summary
    reason = f"{took}, so only the objective of {trace[-1][1]:.10g} that it had in time counts."
    return replace(summary, status="feasible", objective=trace[-1][1], bound=None, trace=trace, reason=reason)


def _refuted(summary: RunSummary, best: float | None, sign: int) -> RunSummary:
    """The summary, marked invalid if the `best` valid answer of any run disproves its bound or its `infeasible`."""
    if best is None:
        return summary
    if summary.status == "infeasible":
        claim = "that there is no answer"
    elif summary.bound is not None and sign * (summary.bound - best) > CLAIM_TOLERANCE * abs(best):
        is_optimal = summary.status == "optimal"
        claim = f"that {summary.objective:.10g} is optimal" if is_optimal else f"a bound of {summary.bound:.10g}"
    else:
        return summary
    reason = f"It claimed {claim}, but another run has a valid answer of {best:.10g}."
    return replace(summary, status="invalid", objective=None, bound=None, trace=[], reason=reason)
