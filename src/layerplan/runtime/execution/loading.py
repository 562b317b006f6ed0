"""Everything that happens before a run: checking the result and the machine, and loading each level's engines.

A ladder is a list of levels from the lightest to the best, and a level is one variant for each task.
A precedence group is the tasks that `after` ties together. The `clock` is a task whose jobs a camera's frames release.
"""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field
from typing_extensions import Self

from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.fields import Data, Problem
from layerplan.core.validation import validated_options
from layerplan.instances.planning.result import PlanResult
from layerplan.instances.scheduling.problem import Workload
from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.engines import Engines, require_working
from layerplan.runtime.execution.device_binding import bind_devices
from layerplan.runtime.execution.governing import Governing
from layerplan.runtime.execution.loaded_tasks import PrecedenceGroup, load_groups
from layerplan.runtime.execution.measurements import PolicyName
from layerplan.runtime.execution.mode_interval import ExecutionPolicy
from layerplan.runtime.execution.planned import PlanPolicy
from layerplan.runtime.execution.priority import PriorityPolicy
from layerplan.runtime.execution.sources import InputSources
from layerplan.runtime.execution.threads import ThreadsPolicy
from layerplan.runtime.levels import AnyResult, checked, folder_of, level_of
from layerplan.runtime.machine import describe_machine, differences
from layerplan.runtime.models.blocks import ModelCache
from layerplan.runtime.pipelines.functions import Functions


class ExecutorOptions(Data):
    """The validated options of a run. `Executor` explains each of them."""

    policy: PolicyName = "plan"
    pack: bool = False
    level: int | None = None
    ladder: bool = False
    govern: bool = False
    power_budget: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    devices: dict[str, str] = Field(default_factory=dict)
    clock: str | None = None

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        """Validate the options by name, and refuse those that contradict each other."""
        options = validated_options(cls, given)
        if options.pack and options.policy != "priority":
            raise InputError("packing belongs to the priority policy; add --policy priority")
        if options.govern and options.level is not None:
            raise InputError("the governor chooses the level; leave out --level")
        if options.power_budget and not options.govern:
            raise InputError("the power budget is the governor's; add --govern")
        return options


class LoadedLevel(NamedTuple):
    """One level's tasks, and the policy that holds their engines."""

    groups: list[PrecedenceGroup]
    policy: ExecutionPolicy


class LoadedSchedule(NamedTuple):
    """All that an executor loads before it starts."""

    levels: dict[int | None, LoadedLevel]
    """The levels by their number on the ladder. The key None is the result's own schedule."""
    first_level: int | None
    policy: PolicyName
    unit: str
    task_names: list[str]
    chain_names: list[str]
    engines: Engines
    functions: Functions
    governing: Governing | None
    files: list[Path]
    notes: list[str]


def load_levels(
    problem: Problem, source: AnyResult | None, options: ExecutorOptions, sources: InputSources
) -> LoadedSchedule:
    """Check the result and the machine, and load and warm the engines of every level that the run may use."""
    result = checked(problem, source)
    if result is None and options.policy == "plan":
        raise InputError("the plan policy needs a schedule; give its result, or use --policy priority")
    ladder = (result.levels or []) if isinstance(result, PlanResult) else []
    loads_all_levels = options.ladder or options.govern
    first = (options.level or 0) if loads_all_levels else options.level
    levels = {first: level_of(problem, result, first)}  # also refuses a level that the result does not have
    if loads_all_levels:
        levels = {number: level_of(problem, result, number) for number in range(len(ladder))}
    workload = levels[first].workload
    notes = list[str]()
    devices = _devices([level.workload for level in levels.values()], options.devices, notes)
    if options.clock is not None:
        _require_fit_as_clock(options.clock, workload)
    sources.register_tasks(problem, workload)
    cache = ModelCache(folder_of(problem))
    functions = Functions(folder_of(problem))
    engines = Engines()
    loaded = {}
    for number, level in levels.items():
        groups = load_groups(level, devices, cache, functions, sources, options.policy == "plan", options.clock)
        if options.clock is not None:
            _require_released_first(options.clock, groups)
        policy: ExecutionPolicy
        if options.policy == "plan":
            policy = PlanPolicy(level, groups, devices, engines)
        elif options.policy == "threads":
            policy = ThreadsPolicy(groups, devices, engines)
        else:
            policy = PriorityPolicy(groups, devices, engines, options.pack)
            if options.pack and not policy.packs and number == first:
                notes.append("Nothing is packed, since the profile shows no gain from it for these tasks.")
        loaded[number] = LoadedLevel(groups, policy)
    notes += sources.notes
    longest_period = max(group.period for group in loaded[first].groups)
    governing = None
    if options.govern:
        governing = Governing(ladder, list(devices.values()), options.power_budget, longest_period)
    return LoadedSchedule(
        levels=loaded,
        first_level=first,
        policy=options.policy,
        unit=workload.unit,
        task_names=[task.name for task in workload.tasks],
        chain_names=[chain.name for chain in workload.chains],
        engines=engines,
        functions=functions,
        governing=governing,
        files=cache.files + functions.files,
        notes=notes,
    )


def _require_fit_as_clock(name: str, workload: Workload) -> None:
    """Refuse a clock that is no task, or whose jobs do not start with a periodic frame."""
    tasks = {task.name: task for task in workload.tasks}
    if name not in tasks:
        raise InputError(f"clock: {unknown('task', name, tasks)}")
    if tasks[name].min_gap:
        raise InputError(f"clock: {quoted(name)} is sporadic; give it the camera's `rate` in place of `min_gap`")
    if tasks[name].after:
        raise InputError(f"clock: {quoted(name)} is after {quoted(tasks[name].after[0])}; name the task that is first")


def _require_released_first(name: str, groups: list[PrecedenceGroup]) -> None:
    """Refuse a clock whose precedence group would have to be released before its frame has come."""
    for group in groups:
        if any(task.name == name and task.release > group.release for task in group.tasks):
            raise InputError(
                f"clock: `after` ties {quoted(name)} to a task that is released before it; give both one `release`"
            )


def _devices(workloads: list[Workload], given: dict[str, str], notes: list[str]) -> dict[str, RuntimeDevice]:
    """Return the levels' devices by name, and add a note if this is not the machine that was profiled.

    `given` says what hardware some devices are, as in `{"a": "cpu:0-3"}`, in place of what the workload records.
    """
    hardware = workloads[0]  # all levels have the same devices
    layers = (layer for workload in workloads for task in workload.tasks for layer in task.layers)
    devices = require_working(bind_devices(hardware, given, {device for layer in layers for device in layer.time}))
    changes = differences(hardware.machine, describe_machine(devices)) if hardware.machine else []
    if changes:
        notes.append(f"This is not the machine that was profiled, so the times may not hold: {'; '.join(changes)}.")
    return {device.name: device for device in devices}
