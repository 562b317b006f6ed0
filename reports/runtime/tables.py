"""The summary sentences and tables that describe a profile or a run.

A block is the consecutive operators between two cuts of a model, and becomes one layer of a workload. A level is one
variant for each task, and a run may switch between levels.
"""

from pathlib import PurePath

from layerplan.instances.planning.problem import Plan, PlanTask
from layerplan.instances.scheduling.problem import Layer, Task, Workload
from layerplan.reports.parts import Cell, Table, counted, rounded, shown
from layerplan.runtime.execution.measurements import BlockMeasurements, Measurements, TaskMeasurements

EVENT_COLUMNS = "over_plan", "overruns", "dropped", "failed", "ended_early", "skipped", "doubled", "undelivered"
"""The counts that get a column in the table of tasks, if any task has one above 0."""


def profile_table(problem: Workload | Plan) -> Table:
    """Return a row for each profiled model or step, with its time on each device and its longest block."""
    models = [(name, layers) for task in problem.tasks for name, layers in _models_and_steps(task)]
    used = {device for _, layers in models for layer in layers for device in layer.time}
    devices = [device for device in problem.device_names() if device in used]
    rows = list[list[Cell]]()
    for name, layers in models:
        totals = [
            float(f"{sum(layer.time[device] for layer in layers):.9g}")
            if all(device in layer.time for layer in layers)
            else None
            for device in devices
        ]
        rows.append([name, len(layers), *totals, max(min(layer.time.values()) for layer in layers)])
    times = [*(f"on {device}" for device in devices), "longest block"]
    return Table("Models", ["model", "blocks", *(f"{time} ({problem.unit})" for time in times)], rows)


def _models_and_steps(task: Task) -> list[tuple[str, list[Layer]]]:
    """Return the label and the layers of each of a task's variants or steps, or else of the task itself."""
    if isinstance(task, PlanTask) and task.variants:
        return [(f"{task.name}: {variant.name}", variant.layers) for variant in task.variants]
    steps = [
        (
            f"{task.name}: {PurePath(step.call or step.model or '').name}",
            [layer for layer in task.layers if layer.step == index],
        )
        for index, step in enumerate(task.steps)
    ]
    return steps or [(task.name, task.layers)]


def verdict(run: Measurements) -> tuple[str, str]:
    """Return the run's outcome as a word (`on time`, `late` or `failed`) and as a sentence."""
    jobs = sum(task.jobs for task in run.tasks)
    misses = sum(task.misses for task in run.tasks)
    outcome = f"{misses:,} of {counted(jobs, 'job')} missed" if misses else f"{counted(jobs, 'job')}, and none missed"
    ending = ", until it was interrupted" if run.interrupted else ""
    too_old = sum(chain.misses for chain in run.chains)
    if too_old:
        ending += f"; {counted(too_old, 'output')} exceeded a chain's max_age"
    word = "failed" if run.errors else "late" if misses or too_old else "on time"
    return word, f"{outcome} a deadline, in {run.seconds:.1f} s under the {run.policy} policy{ending}"


def outcomes_of(task: TaskMeasurements) -> dict[str, int]:
    """Return how many of a task's jobs were on time, were late, were dropped and failed."""
    late = task.misses - task.dropped - task.failed
    return {"on time": task.jobs - task.misses, "late": late, "dropped": task.dropped, "failed": task.failed}


def task_table(run: Measurements) -> Table:
    """Return a row for each task, with its measured responses beside the planned one and the deadline.

    If the level changed there is no one plan, and `level_table` has them all.
    """
    times = ("median", "p99", "worst", *([] if run.switches else ["planned"]), "deadline")
    events = _event_columns(run)
    rows: list[list[Cell]] = [
        [
            task.name,
            task.jobs,
            task.misses,
            *(_rounded(getattr(task, key)) for key in times),
            *(getattr(task, key) for key in events),
        ]
        for task in run.tasks
    ]
    columns = [*(f"{key} ({run.unit})" for key in times), *(key.replace("_", " ") for key in events)]
    missed = frozenset(place for place, task in enumerate(run.tasks) if task.misses)
    return Table("Responses", ["task", "jobs", "misses", *columns], rows, marked=missed)


def level_table(run: Measurements) -> Table:
    """Return a row for each task at each level, with its measured responses beside that level's plan."""
    times = ("median", "p99", "worst", "planned")
    rows: list[list[Cell]] = [
        [own.task, own.level, own.variant, own.finished, *(_rounded(getattr(own, key)) for key in times), own.over_plan]
        for own in run.levels
    ]
    columns = ["task", "level", "variant", "finished", *(f"{key} ({run.unit})" for key in times), "over plan"]
    return Table("Responses by level", columns, rows)


def chain_table(run: Measurements) -> Table:
    """Return a row for each chain, with its measured ages beside the planned one and the limit."""
    times = ("median", "p99", "worst", "planned", "max_age")
    rows: list[list[Cell]] = [
        [chain.name, chain.outputs, chain.misses, *(_rounded(getattr(chain, key)) for key in times), chain.over_plan]
        for chain in run.chains
    ]
    columns = (f"{key.replace('_', ' ')} ({run.unit})" for key in times)
    missed = frozenset(place for place, chain in enumerate(run.chains) if chain.misses)
    return Table("Ages of chains", ["chain", "outputs", "misses", *columns, "over plan"], rows, marked=missed)


def block_table(run: Measurements) -> Table:
    """Return a row for each span of layers that ran as one: its measured and planned times, worst overrun first."""

    def excess(block: BlockMeasurements) -> float:
        return (block.worst or 0.0) - (block.planned or 0.0)

    blocks = sorted(run.blocks, key=lambda block: (not block.overruns, -excess(block)))
    rows: list[list[Cell]] = [
        [
            f"{block.task}: {block.variant}" if block.variant else block.task,
            block.layers + (f", batch of {block.batch}" if block.batch > 1 else ""),
            block.device,
            block.runs,
            block.overruns,
            *map(_rounded, (block.planned, block.median, block.worst)),
            _rounded(excess(block) if block.overruns else None),
        ]
        for block in blocks
    ]
    times = (f"{key} ({run.unit})" for key in ("planned", "median", "worst", "over by"))
    overran = frozenset(place for place, block in enumerate(blocks) if block.overruns)
    caption = "The blocks that overran (▲) come first, by how far their worst run was over." if overran else ""
    return Table("Blocks", ["task", "layers", "device", "runs", "overruns", *times], rows, caption, marked=overran)


def switch_table(run: Measurements) -> Table:
    """Return a row for each change of level."""
    rows: list[list[Cell]] = [[f"{switch.seconds:.1f} s", switch.level, switch.reason] for switch in run.switches]
    return Table("Changes of level", ["at", "to level", "why"], rows, ends_in_text=True)


def failures(run: Measurements) -> list[str]:
    """Return a line for each error, which says where it was raised and how often."""
    lines = []
    for error in run.errors:
        place = f"{error.task}, {error.where}" if error.task else error.where
        lines.append(f"{place}: {error.message} ({counted(error.count, 'time')})")
    return lines


def _event_columns(run: Measurements) -> list[str]:
    return [key for key in EVENT_COLUMNS if any(getattr(task, key) for task in run.tasks)]


def _rounded(time: float | None) -> str:
    return shown(rounded(time))
