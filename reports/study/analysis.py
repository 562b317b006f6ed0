"""What the runs of a study say, measured against the best answer and the best bound that any of them reached."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from layerplan.core.result import CLAIM_TOLERANCE, Sense
from layerplan.reports.study.attempt import Summary, this_release
from layerplan.reports.study.design import Trial

Key = TypeVar("Key")
FAULTS = ("invalid", "error", "timeout")
TIE = 1e-6
FIRST_RELEASE = "0.1.0"


@dataclass(frozen=True)
class Run:
    instance: str
    solver: str
    seed: int
    status: str
    objective: float | None
    bound: float | None
    seconds: float
    gap: float | None
    """To the best answer of any run, as a share of it."""
    proven_gap: float | None
    """To the optimum where that is known, and else to the best bound of any run, as a share of the larger."""
    seconds_to_target: float | None
    reason: str | None
    key: str
    qualities: list[tuple[float, float]]
    """Against seconds: the lesser of its objective and the best over the greater, so 1 at best."""

    @property
    def decided(self) -> bool:
        return self.objective is not None or self.status == "infeasible"

    @property
    def quality(self) -> float:
        return self.qualities[-1][1] if self.qualities else 0.0


def mean_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def grouped(runs: Iterable[Run], by: Callable[[Run], Key]) -> dict[Key, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[by(run)].append(run)
    return dict(groups)


def success(runs: list[Run]) -> float:
    return statistics.fmean(run.decided for run in runs)


def mean_gap(runs: list[Run]) -> float | None:
    return mean_of(run.gap for run in runs)


def mean_proven_gap(runs: list[Run]) -> float | None:
    return mean_of(run.proven_gap for run in runs)


def mean_quality(runs: list[Run]) -> float:
    return statistics.fmean(run.quality for run in runs)


def median_time_to_target(runs: list[Run]) -> float | None:
    """A run that never got there counts as infinitely slow, so this is None unless at least half did."""
    median = statistics.median_low(math.inf if x.seconds_to_target is None else x.seconds_to_target for x in runs)
    return None if median == math.inf else median


class Study:
    def __init__(
        self, trials: list[Trial], finished: dict[str, Summary], sense: Sense, target: float, release: str
    ) -> None:
        self.sense, self.target = sense, target
        self.release = release or FIRST_RELEASE
        self.is_current = release == this_release()
        """Whether the layerplan that is installed made its runs."""
        self.kind, self.settings = trials[0].instance.kind, trials[0].settings
        self.solvers = list(dict.fromkeys(trial.entrant.label for trial in trials))
        self.recipes: dict[str, dict[str, Any]] = {trial.instance.name: trial.instance.recipe for trial in trials}
        by_instance: dict[str, list[tuple[Trial, str]]] = defaultdict(list)
        for trial in trials:
            by_instance[trial.instance.name].append((trial, trial.key(release)))
        self.runs = [run for keyed in by_instance.values() for run in self._judged(keyed, finished)]
        self.machines = sorted({finished[run.key].machine for run in self.runs} - {""})
        self.by_solver = grouped(self.runs, lambda run: run.solver)
        self.seeds = sorted({run.seed for run in self.runs})

    def _judged(self, keyed: list[tuple[Trial, str]], finished: dict[str, Summary]) -> list[Run]:
        sign = 1 if self.sense == "min" else -1
        summaries = [finished[key] for _, key in keyed]
        best = min((x.objective for x in summaries if x.objective is not None), key=lambda x: sign * x, default=None)
        summaries = [_refuted(summary, best, sign) for summary in summaries]
        bound = max((x.bound for x in summaries if x.bound is not None), key=lambda x: sign * x, default=None)
        if any(summary.status == "optimal" for summary in summaries):
            bound = best

        def excess(objective: float, reference: float, scale: float) -> float:
            return max(0.0, sign * (objective - reference)) / (abs(scale) or abs(objective) or 1.0)

        runs = []
        for (trial, key), summary in zip(keyed, summaries, strict=True):
            gap = proven_gap = None
            reached = summary.seconds if summary.status == "infeasible" else None
            qualities = [] if reached is None else [(reached, 1.0)]
            if summary.objective is not None and best is not None:
                gap = excess(summary.objective, best, best)
                if bound is not None:
                    proven_gap = excess(summary.objective, bound, max(abs(bound), abs(summary.objective)))
                reached = next((at for at, x in summary.trace if excess(x, best, best) <= self.target + TIE), None)
                qualities = [(at, max(0, 1 - excess(x, best, max(abs(x), abs(best))))) for at, x in summary.trace]
            names = trial.instance.name, trial.entrant.label, trial.seed
            found = summary.status, summary.objective, summary.bound, summary.seconds
            facts = (*names, *found, gap, proven_gap, reached, summary.reason, key, qualities)
            runs.append(Run(*facts))
        return runs

    def ranking(self) -> list[str]:
        """Best first: by quality, in which no answer counts as 0, and then by speed."""

        def standing(solver: str) -> tuple[float, float]:
            runs = self.by_solver[solver]
            return -round(mean_quality(runs), 5), median_time_to_target(runs) or math.inf

        return sorted(self.solvers, key=standing)

    def swept(self) -> list[str]:
        """The generator's options that differ among the instances."""
        options = dict.fromkeys(key for recipe in self.recipes.values() for key in recipe)
        return [key for key in options if len({str(x[key]) for x in self.recipes.values() if key in x}) > 1]


def _refuted(summary: Summary, best: float | None, sign: int) -> Summary:
    """No checker can judge a proof, but another run's valid answer can disprove one."""
    if best is None:
        return summary
    if summary.status == "infeasible":
        claim = "that there is no answer"
    elif summary.bound is not None and sign * (summary.bound - best) > CLAIM_TOLERANCE * abs(best):
        claim = f"a bound of {summary.bound:.10g}"
    else:
        return summary
    reason = f"It claimed {claim}, but another run has a valid answer of {best:.10g}."
    return replace(summary, status="invalid", objective=None, bound=None, trace=[], reason=reason)
