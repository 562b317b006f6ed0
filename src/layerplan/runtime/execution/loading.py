"""Everything that happens before a run: checking the result and the machine, and loading each level's engines."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field

from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.fields import Data, Problem
from layerplan.core.validation import validated_options
from layerplan.instances.planning.result import PlanResult
from layerplan.instances.scheduling.problem import Hardware
from layerplan.runtime.devices import Device, parse_devices
from layerplan.runtime.engines import Engines, require_working
from layerplan.runtime.execution.duties import Family, families_of
from layerplan.runtime.execution.governing import Governing
from layerplan.runtime.execution.measurements import PolicyName
from layerplan.runtime.execution.planned import Planned
from layerplan.runtime.execution.priority import Priority
from layerplan.runtime.execution.shift import Policy
from layerplan.runtime.execution.sources import Sources
from layerplan.runtime.execution.threads import Threads
from layerplan.runtime.levels import AnyResult, checked, folder_of, level_of
from layerplan.runtime.machine import describe_machine, differences
from layerplan.runtime.models.blocks import ModelShelf


class Setup(Data):
    policy: PolicyName = "plan"
    pack: bool = False
    level: int | None = None
    ladder: bool = False
    govern: bool = False
    power_budget: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    devices: dict[str, str] = Field(default_factory=dict)

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        setup = validated_options(cls, options)
        if setup.pack and setup.policy != "priority":
            raise InputError("packing belongs to the priority policy; add --policy priority")
        if setup.govern and setup.level is not None:
            raise InputError("the governor chooses the level; leave out --level")
        if setup.power_budget and not setup.govern:
            raise InputError("the power budget is the governor's; add --govern")
        return setup


class LoadedLevel(NamedTuple):
    families: list[Family]
    policy: Policy


class Loaded(NamedTuple):
    levels: dict[int | None, LoadedLevel]
    """By number on the ladder. None is the result's own schedule."""
    first_level: int | None
    policy: PolicyName
    unit: str
    task_names: list[str]
    engines: Engines
    governing: Governing | None
    files: list[Path]
    notes: list[str]


def load_levels(problem: Problem, source: AnyResult | None, setup: Setup, sources: Sources) -> Loaded:
    result = checked(problem, source)
    if result is None and setup.policy == "plan":
        raise InputError("the plan policy needs a schedule; give its result, or use --policy priority")
    ladder = result.levels or [] if isinstance(result, PlanResult) else []
    first = (setup.level or 0) if setup.ladder or setup.govern else setup.level
    levels = {first: level_of(problem, result, first)}
    if setup.ladder or setup.govern:
        levels = {number: level_of(problem, result, number) for number in range(len(ladder))}
    workload, notes = levels[first].workload, list[str]()
    devices = _devices(workload, setup.devices, notes)
    sources.require_fitting(problem, workload)
    shelf, engines, loaded = ModelShelf(folder_of(problem)), Engines(), {}
    for number, level in levels.items():
        families = families_of(level, devices, shelf, sources)
        policy: Policy
        if setup.policy == "plan":
            policy = Planned(level, families, devices, engines)
        elif setup.policy == "threads":
            policy = Threads(families, devices, engines)
        else:
            policy = Priority(families, devices, engines, setup.pack)
            if setup.pack and not policy.packs and number == first:
                notes.append("Nothing is packed, since the profile shows no gain from it for these tasks.")
        loaded[number] = LoadedLevel(families, policy)
    notes += sources.notes
    cycle = max(family.period for family in loaded[first].families)
    governing = Governing(ladder, list(devices.values()), setup.power_budget, cycle) if setup.govern else None
    names = [task.name for task in workload.tasks]
    return Loaded(loaded, first, setup.policy, workload.unit, names, engines, governing, shelf.files, notes)


def _devices(board: Hardware, given: dict[str, str], notes: list[str]) -> dict[str, Device]:
    names, spellings = board.device_names(), (board.machine.devices if board.machine else {}) | given
    for name in given.keys() - set(names):
        raise InputError(unknown("device", name, names))
    for name in names:
        if name not in spellings:
            raise InputError(
                f"the workload does not say what device {quoted(name)} is, so it cannot be run; "
                "make it from the models with `layerplan profile`"
            )
    devices = require_working(parse_devices({name: spellings[name] for name in names}))
    if board.machine and (changes := differences(board.machine, describe_machine(devices))):
        notes.append(f"This is not the machine that was profiled, so the times may not hold: {'; '.join(changes)}.")
    return {device.name: device for device in devices}
