"""Counting what happens in a run, in memory that does not grow with its length."""

import math
import threading
import traceback
from collections import Counter, defaultdict, deque
from typing import Literal, NamedTuple

from layerplan.runtime.execution.duties import Duty, Step

Mishap = Literal["late", "over_plan", "dropped", "failed", "undelivered", "skipped"]
RECENT_RUNS = 3_000
MOST_STRETCHES = 400
BINS_PER_E = 1_000
"""So that a quantile is right to 0.05%."""


class Spread:
    """Of durations."""

    def __init__(self) -> None:
        self.count, self.worst, self._bins = 0, 0.0, Counter[int]()

    def add(self, seconds: float) -> None:
        self.count += 1
        self.worst = max(self.worst, seconds)
        self._bins[round(BINS_PER_E * math.log(max(seconds, 1e-9)))] += 1

    def quantile(self, share: float) -> float | None:
        """The least duration that this share of them do not exceed."""
        seen = 0
        for index, count in sorted(self._bins.items()):
            if (seen := seen + count) >= share * self.count - 1e-9:
                return self.worst if seen == self.count else math.exp(index / BINS_PER_E)
        return None


class Ran(NamedTuple):
    step: Step
    job: int
    start: float
    end: float
    planned_start: float | None


class Tally:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.responses: dict[str, Spread] = defaultdict(Spread)
        self.mishaps = Counter[tuple[str, Mishap]]()
        self.times: dict[Step, Spread] = defaultdict(Spread)
        self.overruns, self.batched = Counter[Step](), Counter[Step]()
        self.recent: deque[Ran] = deque(maxlen=RECENT_RUNS)
        self.stretch = 0.01
        self.worst_by_stretch: dict[tuple[str, int], float] = {}
        """Each task's worst response in each `stretch` of seconds, which doubles as the run goes on."""
        self.errors = Counter[tuple[str | None, str, str]]()
        self.first_errors: dict[tuple[str | None, str, str], tuple[str, str]] = {}
        """By task, place and type: the message and the traceback."""

    def ran(self, step: Step, job: int, jobs: int, start: float, end: float, planned_start: float | None) -> None:
        with self.lock:
            self.times[step].add(end - start)
            self.overruns[step] += end - start > step.planned
            self.batched[step] = jobs
            self.recent.append(Ran(step, job, start, end, planned_start))

    def finished(self, duty: Duty, release: float, end: float) -> None:
        with self.lock:
            self.responses[duty.name].add(end - release)
            self.mishaps[duty.name, "late"] += end - release > duty.deadline
            self.mishaps[duty.name, "over_plan"] += end - release > (duty.planned_response or math.inf)
            while release >= MOST_STRETCHES * self.stretch:
                self.stretch *= 2
                ascending = sorted(self.worst_by_stretch.items(), key=lambda item: item[1])
                self.worst_by_stretch = {(task, index // 2): worst for (task, index), worst in ascending}
            key = duty.name, int(release / self.stretch)
            self.worst_by_stretch[key] = max(self.worst_by_stretch.get(key, 0.0), end - release)

    def count(self, task: str, mishap: Mishap, jobs: int = 1) -> None:
        with self.lock:
            self.mishaps[task, mishap] += jobs

    def raised(self, task: str | None, where: str, error: BaseException) -> None:
        key = task, where, type(error).__name__
        if key not in self.first_errors:
            first = "".join(traceback.format_exception_only(error)).strip(), "".join(traceback.format_exception(error))
        with self.lock:
            if key not in self.first_errors:
                self.first_errors[key] = first
            self.errors[key] += 1
