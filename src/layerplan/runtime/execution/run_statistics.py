"""Counting what happens in a run, in memory that does not grow with its length.

A step is some consecutive layers of a task that run without a break. A response is the time from a job's release to its
end. A chain is a path of tasks from a sensor to an output, and an age is how old the sensor's data is at that output.
For plots over time, the run is divided into windows of equal length.
"""

import copy
import math
import threading
import traceback
from collections import Counter, defaultdict, deque
from typing import Any, Literal, NamedTuple

from layerplan.core.errors import InputError
from layerplan.runtime.execution.loaded_tasks import ExecutionStep, LoadedChain, LoadedTask
from layerplan.runtime.pipelines.function_thread import HungFunctionError

JobEvent = Literal["late", "over_plan", "dropped", "failed", "undelivered", "skipped", "ended_early", "doubled"]
"""What is counted for each task, apart from jobs that finish as planned. `TaskMeasurements` explains each."""
Miss = Literal["late", "dropped", "failed"]
"""The ways in which a job can miss its deadline."""
RECENT_RUNS = 3_000
"""How many of the last steps are kept for the report's timeline. A larger value makes the page larger."""
MOST_WINDOWS = 400
"""The most points in a task's plot of its worst response over time."""
BINS_PER_E = 1_000
"""The histogram's bins for each factor of e. With 1,000, a quantile is right to 0.05%."""


class Histogram:
    """A histogram of durations with logarithmic bins, so that quantiles need constant memory."""

    def __init__(self) -> None:
        self.count = 0
        self.worst = 0.0
        self._bins = Counter[int]()

    def add(self, seconds: float) -> None:
        """Count one duration."""
        self.count += 1
        self.worst = max(self.worst, seconds)
        self._bins[round(BINS_PER_E * math.log(max(seconds, 1e-9)))] += 1

    def copy(self) -> "Histogram":
        """Return a histogram of the same durations, which later ones do not change."""
        copied = copy.copy(self)
        copied._bins = self._bins.copy()
        return copied

    def quantile(self, share: float) -> float | None:
        """Return the least duration that this share of the durations do not exceed, or None if there are none."""
        seen = 0
        for index, count in sorted(self._bins.items()):
            seen += count
            if seen >= share * self.count - 1e-9:
                return self.worst if seen == self.count else math.exp(index / BINS_PER_E)
        return None


class StepRun(NamedTuple):
    """One run of a step for job number `job`. Times are in seconds from the start of the run."""

    step: ExecutionStep
    job: int
    start: float
    end: float
    planned_start: float | None


class RunStatistics:
    """The counts and histograms of a run. Any thread may record, and reads a `snapshot`. Times are in seconds."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.responses: dict[str, Histogram] = defaultdict(Histogram)
        self.events = Counter[tuple[str, JobEvent]]()
        self.responses_by_level: dict[LoadedTask, Histogram] = defaultdict(Histogram)
        """The same responses, apart for each level (a choice of variants), since each level loads its own tasks."""
        self.over_plan_by_level = Counter[LoadedTask]()
        self.ages: dict[str, Histogram] = defaultdict(Histogram)
        self.ages_over_plan = Counter[str]()
        self.ages_over_limit = Counter[str]()
        self.times: dict[ExecutionStep, Histogram] = defaultdict(Histogram)
        self.overruns = Counter[ExecutionStep]()
        self.batched = Counter[ExecutionStep]()
        """The size of the batch that each step runs."""
        self.recent: deque[StepRun] = deque(maxlen=RECENT_RUNS)
        self.window_seconds = 0.01
        self.worst_by_window: dict[tuple[str, int], float] = {}
        """The worst response, by task and window number. `window_seconds` doubles as the run goes on."""
        self.misses_by_window = Counter[tuple[str, Miss, int]]()
        """The number of jobs that missed, by task, way of missing and window number."""
        self.errors = Counter[tuple[str | None, str, str]]()
        self.first_errors: dict[tuple[str | None, str, str], tuple[str, str]] = {}
        """The message and traceback of the first error of each task, place and exception type."""

    def snapshot(self) -> "RunStatistics":
        """Return a copy to read at leisure. Each worker needs the lock after every step, so it is held only to copy."""
        copied = RunStatistics()
        with self.lock:
            for name in vars(self).keys() - {"lock"}:
                setattr(copied, name, copy.copy(getattr(self, name)))
            for histograms in copied.responses, copied.responses_by_level, copied.ages, copied.times:
                _copy_values(histograms)
        return copied

    def ran(
        self, step: ExecutionStep, job: int, jobs: int, start: float, end: float, planned_start: float | None
    ) -> None:
        """Record a run of a step, for a batch of `jobs` jobs of which the first has the number `job`."""
        with self.lock:
            self.times[step].add(end - start)
            if end - start > step.planned:
                self.overruns[step] += 1
            self.batched[step] = jobs
            self.recent.append(StepRun(step, job, start, end, planned_start))

    def finished(self, task: LoadedTask, release: float, end: float) -> None:
        """Record the response time of a job that finished."""
        with self.lock:
            response = end - release
            self.responses[task.name].add(response)
            self.responses_by_level[task].add(response)
            key = task.name, self._window_of(release)
            self.worst_by_window[key] = max(self.worst_by_window.get(key, 0.0), response)
            if response > task.deadline:
                self._count_misses(task.name, "late", release, 1)
            if response > (task.planned_response or math.inf):
                self.events[task.name, "over_plan"] += 1
                self.over_plan_by_level[task] += 1

    def lost(self, task_name: str, how: Literal["dropped", "failed"], release: float, jobs: int = 1) -> None:
        """Record that this many of a task's jobs, released at about this time, will never finish."""
        with self.lock:
            self._count_misses(task_name, how, release, jobs)

    def _count_misses(self, task_name: str, how: Miss, release: float, jobs: int) -> None:
        window = self._window_of(release)
        self.events[task_name, how] += jobs
        self.misses_by_window[task_name, how, window] += jobs

    def _window_of(self, seconds: float) -> int:
        """Return the number of the window that holds this time, after merging windows if there would be too many."""
        while seconds >= MOST_WINDOWS * self.window_seconds:
            self.window_seconds *= 2
            # Two windows merge under one key. In ascending order, the worse response is written last, and stays.
            ascending = sorted(self.worst_by_window.items(), key=lambda item: item[1])
            self.worst_by_window = {(task_name, index // 2): worst for (task_name, index), worst in ascending}
            merged = Counter[tuple[str, Miss, int]]()
            for (task_name, how, index), jobs in self.misses_by_window.items():
                merged[task_name, how, index // 2] += jobs
            self.misses_by_window = merged
        return int(seconds / self.window_seconds)

    def aged(self, chain: LoadedChain, age: float) -> None:
        """Record the age of the data behind one output of a chain."""
        with self.lock:
            self.ages[chain.name].add(age)
            if chain.planned_age is not None and age > chain.planned_age:
                self.ages_over_plan[chain.name] += 1
            if chain.max_age is not None and age > chain.max_age:
                self.ages_over_limit[chain.name] += 1

    def count(self, task_name: str, event: JobEvent, jobs: int = 1) -> None:
        """Record that an event happened to this many of a task's jobs."""
        with self.lock:
            self.events[task_name, event] += jobs

    def raised(self, task_name: str | None, where: str, error: BaseException) -> None:
        """Record an exception from a callback, a step or a worker, which `where` names."""
        key = task_name, where, type(error).__name__
        if key not in self.first_errors:
            message = "".join(traceback.format_exception_only(error)).strip()
            if isinstance(error, InputError | HungFunctionError):  # our own class's name would tell the user nothing
                message = str(error)
            trace = "".join(traceback.format_exception(error))
        with self.lock:
            if key not in self.first_errors:
                self.first_errors[key] = message, trace
            self.errors[key] += 1


def _copy_values(histograms: dict[Any, Histogram]) -> None:
    for key, histogram in histograms.items():
        histograms[key] = histogram.copy()
