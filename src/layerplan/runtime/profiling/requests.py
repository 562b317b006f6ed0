"""What the user asks to have profiled: models or selections, their rates, and their input shapes.

A selection is a problem file whose tasks each list variants, which are lighter or heavier models to choose from.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from layerplan.api.loading import FilePath, load
from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.fields import CONTROL_CHARACTER, exact, spelled
from layerplan.core.files.documents import Document, naming
from layerplan.core.files.extensions import PROBLEM
from layerplan.core.files.paths import stated_path
from layerplan.instances.scheduling.hardware import PER_SECOND
from layerplan.instances.selection.problem import Selection
from layerplan.runtime.models.file import Input, ModelFile, Shape


@dataclass
class ProfileRequest:
    """The tasks to profile, as a workload's document that is complete but for the layers."""

    tasks: list[Document] = field(default_factory=list)
    shared: Document = field(default_factory=dict)
    """The workload's other keys, such as `capacity`. Those of several selections are merged."""
    files: list[Path] = field(default_factory=list)
    """The files that it was read from, which the output must not overwrite."""

    @property
    def per_millisecond(self) -> Fraction:
        """How many of the workload's time units make a millisecond."""
        return Fraction(PER_SECOND[self.shared.get("unit", "ms")], 1000)

    def timed_entries(self) -> list[tuple[Document, Document]]:
        """Return what is to be timed, as pairs (task, variant), or (task, task) for a task without variants.

        An entry is timed if it has `steps`, or a `model` that is a file. Any other keeps the layers that it states.
        """
        pairs = [(task, entry) for task in self.tasks for entry in task.get("variants", [task])]
        return [(task, entry) for task, entry in pairs if "steps" in entry or _has_model_file(entry)]

    def exact_period_of(self, task: Document) -> Fraction | None:
        """Return the seconds of a task's period, or None if it states neither a rate nor a period."""
        if "rate" in task:
            return 1 / exact(task["rate"])
        return exact(task["period"]) / self.per_millisecond / 1000 if "period" in task else None

    def period_of(self, task: Document) -> float:
        """Return the seconds between two jobs of a task that a workload file states."""
        return float(self.exact_period_of(task) or exact(task["min_gap"]) / self.per_millisecond / 1000)

    def set_deadlines(self, milliseconds: Mapping[str, float | str]) -> None:
        """Set the deadline of each named task."""
        try:
            deadlines = {name: spelled(exact(time) * self.per_millisecond) for name, time in milliseconds.items()}
        except ValueError as error:
            raise InputError(f"deadline: {error}") from None
        self.set_by_task("deadline", deadlines)

    def set_by_task(self, key: str, values: Mapping[str, object]) -> None:
        """Set `key` in each task that `values` names, and refuse a name that is no task's."""
        tasks = {task["name"]: task for task in self.tasks}
        for name, value in values.items():
            if name not in tasks:
                raise InputError(f"{key}: {unknown('task', name, tasks)}")
            tasks[name][key] = value


def _has_model_file(entry: Document) -> bool:
    """Whether a task or variant has a `model` to time. A folder there holds blocks whose times were imported."""
    return "model" in entry and not ("layers" in entry and entry["model"].is_dir())


def read_request(arguments: Iterable[FilePath]) -> ProfileRequest:
    """Read arguments of the form [NAME=]FILE[@RATE] as tasks. A name that is taken gets a number, as in `det-2`."""
    request = ProfileRequest()
    for argument in arguments:
        name, path, rate = parse_argument(os.fspath(argument))
        if path.suffix.lower() in PROBLEM.extensions:
            tasks = _tasks_of_selection(path, request)
        else:
            tasks = [{"name": CONTROL_CHARACTER.sub(" ", path.stem).strip() or "model", "model": path}]
        for task in tasks:
            free = _free_name(name or task["name"], {other["name"] for other in request.tasks})
            # The name is set twice: first to be the first key, and then to replace the task's own.
            request.tasks.append({"name": free, **({"rate": rate} if rate else {}), **task} | {"name": free})
    if not request.tasks:
        raise InputError("there is nothing to profile; name at least one ONNX file")
    return request


def _free_name(wanted: str, taken: set[str]) -> str:
    """Return the first of `wanted`, `wanted-2`, `wanted-3` and so on that is not taken."""
    name = wanted
    number = 1
    while name in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name


def parse_argument(argument: str) -> tuple[str, Path, int | float | str | None]:
    """Split [NAME=]FILE[@RATE] into its name, path and rate. An existing file may have = or @ in its name."""
    name = ""
    rate = None
    if "@" in argument and not os.path.exists(argument):  # noqa: PTH110 (Path raises for a name that is too long)
        before, _, text = argument.rpartition("@")
        try:
            rate = spelled(exact(re.sub(r"(?i)\s*(hz|fps)$", "", text)))
            argument = before
        except ValueError as error:
            if not Path(text).suffix[1:].isalpha():  # with an extension, as in a@b.onnx, it is part of a file's name
                raise InputError(f"{argument}: the rate {error}") from None
        if rate is not None and exact(rate) <= 0:
            raise InputError(f"{argument}: the rate {rate} is not positive; give the jobs per second")
    if "=" in argument and not os.path.exists(argument):  # noqa: PTH110
        name, _, argument = argument.partition("=")
    return name, Path(argument).expanduser(), rate


def _tasks_of_selection(path: Path, request: ProfileRequest) -> list[Document]:
    """Return a selection's tasks, and add its scoring and its capacity to the request."""
    selection = load(path, "selection")
    with naming(path):
        if not isinstance(selection, Selection):
            raise InputError("is not a selection; give ONNX files, or a selection whose variants name them")
        document = selection.model_dump(mode="json", exclude_defaults=True)
        for task in document["tasks"]:
            for variant in task["variants"]:
                if "model" not in variant:
                    raise InputError(f"variant {quoted(variant['name'])} has no `model`; name its ONNX file there")
                variant["model"] = stated_path(path.parent, variant["model"])
        if request.files and request.shared.get("scoring") != document.get("scoring"):
            raise InputError(f"its `scoring` differs from that of {request.files[0]}; make them the same")
    if "scoring" in document:
        request.shared["scoring"] = document["scoring"]
    for resource, amount in selection.capacity.items():  # each selection brings its own budget
        capacity = request.shared.setdefault("capacity", {})
        capacity[resource] = capacity.get(resource, 0) + amount
    request.files.append(path)
    return list(document["tasks"])


class ShapeOptions:
    """The `--shape` options. A key is an input's name or a free dimension's, with or without `TASK:` before it."""

    def __init__(self, given: Mapping[str, str | int | Sequence[int]]) -> None:
        self._given = {key: _sizes(key, value) for key, value in given.items()}
        self._keys: dict[str, None] = {}
        """The keys that `of` has looked up so far, as an ordered set."""
        self._fixed: dict[str, Input] = {}
        """The inputs with fixed shapes that `of` has met, under each key that could name them."""

    def of(self, task: str, file: ModelFile) -> dict[str, Shape]:
        """Return the shapes of those of the file's free inputs that the options settle for this task."""

        def given(name: str) -> Shape | None:
            self._keys |= dict.fromkeys((name, f"{task}:{name}"))
            return self._given.get(f"{task}:{name}", self._given.get(name))

        shapes = {}
        for each in file.inputs:
            # For each axis, its size as a tuple of one, or None if it is free and no option names it.
            sizes = [(dim,) if isinstance(dim, int) else given(dim) for dim in each.dims or ()]
            if not each.is_free:
                self._fixed |= dict.fromkeys((each.name, f"{task}:{each.name}"), each)
            elif whole := given(each.name):
                shapes[each.name] = whole
            elif sizes and all(size and len(size) == 1 for size in sizes):
                shapes[each.name] = tuple(size[0] for size in sizes if size)
        return shapes

    def require_all_known(self) -> None:
        """Refuse an option that matched no input in the calls of `of`, or that contradicts a fixed shape."""
        for key in self._given.keys() - self._keys.keys():
            if key not in self._fixed:
                raise InputError(f"--shape: {unknown('input', key, self._keys or self._fixed)}")
            if not self._fixed[key].accepts(self._given[key]):
                raise InputError(f"--shape: {self._fixed[key]} has a fixed shape; export the model again to change it")


def _sizes(key: str, value: str | int | Sequence[int]) -> Shape:
    text = str(value) if isinstance(value, str | int) else "x".join(map(str, value))
    parts = re.split(r"\s*[x×,]\s*", text.lower().strip("[]() "))
    if not all(re.fullmatch(r"[1-9][0-9]{0,8}", part) for part in parts):
        raise InputError(f"--shape: {quoted(value)} is not a shape for {quoted(key)}; write one such as 1x3x224x224")
    return tuple(map(int, parts))
