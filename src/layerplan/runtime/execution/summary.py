"""Turning a run's counts and histograms, which are in seconds, into the `Measurements` that the user reads."""

from typing import TypedDict, get_args

from layerplan.runtime.execution.loaded_tasks import ExecutionStep, LoadedChain, LoadedTask
from layerplan.runtime.execution.measurements import (
    BlockMeasurements,
    BlockRun,
    ChainMeasurements,
    Failure,
    LevelMeasurements,
    Measurements,
    Misses,
    TaskMeasurements,
)
from layerplan.runtime.execution.run_statistics import Histogram, JobEvent, RunStatistics, StepRun


def summarise(
    live: RunStatistics,
    tasks: list[LoadedTask],
    chains: list[str],
    ladder: dict[int, list[LoadedTask]],
    **facts: object,
) -> Measurements:
    """Return the measurements of a run, which may still be going on.

    `tasks` has each task once, and `chains` each chain's name, in the workload's order. `ladder` has the tasks of each
    level (a choice of variants) that is to be listed apart, by the level's number. `facts` are the fields that describe
    the run as a whole.
    """
    statistics = live.snapshot()
    per_second = tasks[0].per_second
    loaded_chains = {chain.name: chain for task in tasks for chain in task.chains}
    order = {task.name: index for index, task in enumerate(tasks)}
    steps = sorted(statistics.times, key=lambda step: order[step.task.name])
    history: dict[str, list[tuple[float, float | None]]] = {task.name: [] for task in tasks}
    for (name, window), worst in sorted(statistics.worst_by_window.items()):
        history[name].append((window * statistics.window_seconds, _in_unit(worst, per_second)))
    measured = {
        "tasks": [_of_task(statistics, task) for task in tasks],
        "chains": [_of_chain(statistics, loaded_chains[name], per_second) for name in chains],
        "blocks": [_of_step(statistics, step) for step in steps],
        "errors": [
            Failure(task=key[0], where=key[1], count=statistics.errors[key], message=message, traceback=trace)
            for key, (message, trace) in statistics.first_errors.items()
        ],
        "levels": [
            _of_level(statistics, level, task)
            for level, own in ladder.items()
            for task in own
            if task in statistics.responses_by_level
        ],
        "recent": [_block_run(run, per_second) for run in statistics.recent],
        "history": history,
        "misses": [
            Misses(name, how, window * statistics.window_seconds, jobs)
            for (name, how, window), jobs in sorted(statistics.misses_by_window.items())
        ],
    }
    return Measurements.model_validate(facts | measured)


def _of_task(statistics: RunStatistics, task: LoadedTask) -> TaskMeasurements:
    responses = statistics.responses[task.name]
    counts = {event: statistics.events[task.name, event] for event in get_args(JobEvent)}
    late = counts.pop("late")
    lost = counts["dropped"] + counts["failed"]
    return TaskMeasurements(
        name=task.name,
        jobs=responses.count + counts["ended_early"] + lost,
        misses=late + lost,
        planned=_in_unit(task.planned_response, task.per_second),
        deadline=_rounded(task.deadline * task.per_second),
        overruns=sum(count for step, count in statistics.overruns.items() if step.task.name == task.name),
        **_quantiles(responses, task.per_second),
        **counts,
    )


def _of_level(statistics: RunStatistics, level: int, task: LoadedTask) -> LevelMeasurements:
    responses = statistics.responses_by_level[task]
    return LevelMeasurements(
        level=level,
        task=task.name,
        variant=task.variant,
        finished=responses.count,
        planned=_in_unit(task.planned_response, task.per_second),
        over_plan=statistics.over_plan_by_level[task],
        **_quantiles(responses, task.per_second),
    )


def _of_chain(statistics: RunStatistics, chain: LoadedChain, per_second: int) -> ChainMeasurements:
    ages = statistics.ages[chain.name]
    return ChainMeasurements(
        name=chain.name,
        outputs=ages.count,
        planned=_in_unit(chain.planned_age, per_second),
        max_age=_in_unit(chain.max_age, per_second),
        over_plan=statistics.ages_over_plan[chain.name],
        misses=statistics.ages_over_limit[chain.name],
        **_quantiles(ages, per_second),
    )


def _of_step(statistics: RunStatistics, step: ExecutionStep) -> BlockMeasurements:
    times = statistics.times[step]
    per_second = step.task.per_second
    return BlockMeasurements(
        task=step.task.name,
        variant=step.task.variant,
        layers=step.layers,
        device=step.device.name,
        batch=statistics.batched[step],
        runs=times.count,
        overruns=statistics.overruns[step],
        planned=_rounded(step.planned * per_second),
        median=_in_unit(times.quantile(0.5), per_second),
        worst=_rounded(times.worst * per_second),
    )


def _block_run(run: StepRun, per_second: int) -> BlockRun:
    return BlockRun(
        task=run.step.task.name,
        job=run.job,
        layers=run.step.layers,
        device=run.step.device.name,
        start=run.start * per_second,
        end=run.end * per_second,
        planned_start=None if run.planned_start is None else run.planned_start * per_second,
        planned_time=run.step.planned * per_second,
    )


class _Quantiles(TypedDict):
    """The fields that describe a histogram. Each is None if it is empty."""

    median: float | None
    p99: float | None
    worst: float | None


def _quantiles(histogram: Histogram, per_second: int) -> _Quantiles:
    return _Quantiles(
        median=_in_unit(histogram.quantile(0.5), per_second),
        p99=_in_unit(histogram.quantile(0.99), per_second),
        worst=_in_unit(histogram.quantile(1), per_second),
    )


def _in_unit(seconds: float | None, per_second: int) -> float | None:
    """Return a time in the workload's unit, of which `per_second` make a second. None stays None."""
    return None if seconds is None else _rounded(seconds * per_second)


def _rounded(time: float) -> float:
    return float(f"{time:.6g}")
