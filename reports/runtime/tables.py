"""A profile and a run, in words and tables."""

from layerplan.instances.planning.problem import Plan, PlanTask
from layerplan.instances.scheduling.problem import Workload
from layerplan.reports.parts import Cell, Table, counted, shown
from layerplan.runtime.execution.measurements import Measurements

MISHAPS = "over_plan", "overruns", "dropped", "failed", "skipped", "undelivered"


def profile_table(problem: Workload | Plan) -> Table:
    devices, rows = problem.device_names(), list[list[Cell]]()
    for task in problem.tasks:
        variants = task.variants if isinstance(task, PlanTask) else None
        for name, layers in [(f"{task.name}: {x.name}", x.layers) for x in variants or ()] or [
            (task.name, task.layers)
        ]:
            totals = [
                round(sum(x.time[device] for x in layers), 3) if all(device in x.time for x in layers) else None
                for device in devices
            ]
            rows.append([name, len(layers), *totals, max(min(layer.time.values()) for layer in layers)])
    columns = ["model", "blocks", *(f"on {device} (ms)" for device in devices), "longest block (ms)"]
    return Table("Models", columns, rows)


def verdict(run: Measurements) -> tuple[str, str]:
    """A word, and a sentence."""
    jobs, misses = sum(task.jobs for task in run.tasks), sum(task.misses for task in run.tasks)
    outcome = f"{misses:,} of {counted(jobs, 'job')} missed" if misses else f"{counted(jobs, 'job')}, and none missed"
    ending = ", until it was interrupted" if run.interrupted else ""
    word = "failed" if run.errors else "late" if misses else "on time"
    return word, f"{outcome} a deadline, in {run.seconds:.1f} s under the {run.policy} policy{ending}"


def task_table(run: Measurements) -> Table:
    times, mishaps = ("median", "p99", "worst", "planned", "deadline"), _mishaps(run)
    rows: list[list[Cell]] = [
        [x.name, x.jobs, x.misses, *(_rounded(getattr(x, key)) for key in times), *(getattr(x, key) for key in mishaps)]
        for x in run.tasks
    ]
    columns = [*(f"{key} ({run.unit})" for key in times), *(key.replace("_", " ") for key in mishaps)]
    return Table("Responses", ["task", "jobs", "misses", *columns], rows)


def block_table(run: Measurements) -> Table:
    rows: list[list[Cell]] = [
        [
            f"{x.task}: {x.variant}" if x.variant else x.task,
            x.layers + (f", batch of {x.batch}" if x.batch > 1 else ""),
            x.device,
            x.runs,
            x.overruns,
            *map(_rounded, (x.planned, x.median, x.worst)),
        ]
        for x in run.blocks
    ]
    times = (f"{key} ({run.unit})" for key in ("planned", "median", "worst"))
    return Table("Blocks", ["task", "layers", "device", "runs", "overruns", *times], rows)


def switch_table(run: Measurements) -> Table:
    rows: list[list[Cell]] = [[f"{x.seconds:.1f} s", x.level, x.reason] for x in run.switches]
    return Table("Changes of level", ["at", "to level", "why"], rows)


def failures(run: Measurements) -> list[str]:
    return [f"{f'{x.task}, ' if x.task else ''}{x.where}: {x.message} ({counted(x.count, 'time')})" for x in run.errors]


def _mishaps(run: Measurements) -> list[str]:
    return [key for key in MISHAPS if any(getattr(task, key) for task in run.tasks)]


def _rounded(time: float | None) -> str:
    return shown(None if time is None else float(f"{time:.4g}"))
