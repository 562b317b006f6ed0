"""The dispatch table as `schedule.c`. The types that it fills in are described in `schedule.h`.

A row is consecutive layers of one job on one device. It runs once in each hyperperiod, which is its turn, and serves
the job that was released `lap` hyperperiods earlier. A wait `(row, back)` is for that row's turn `back` hyperperiods
ago. A group is the tasks that `after` ties together, and a segment is an ONNX file with consecutive layers of a model.

The arguments of each `braced` call follow the order of its struct's fields in `schedule.h`.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction

import networkx as nx

from layerplan.core.errors import InputError
from layerplan.instances.scheduling.checker.jobs import cycle_of, lay_out
from layerplan.instances.scheduling.dispatch import Dispatch
from layerplan.instances.scheduling.dispatch_rows import DispatchRow, RowWait
from layerplan.instances.scheduling.hardware import PER_SECOND
from layerplan.instances.scheduling.result import TaskSchedule
from layerplan.reports.c_project.devices import recorded_devices
from layerplan.reports.c_project.groups import TaskGroup, first_releases, task_groups
from layerplan.reports.c_project.literals import SharedArray, braced, c_string
from layerplan.reports.c_project.models import SplitModel
from layerplan.reports.templating import render

LARGEST_DENOMINATOR = 10**5
"""The limit on the denominator of a period in nanoseconds. With it, 64 bits hold the releases of any run."""
LONGEST_HYPERPERIOD_NS = 10**18
"""About 30 years. The dispatcher adds a few hyperperiods in 64 bits."""


def schedule_source(table: Dispatch, schedule: list[TaskSchedule], models: list[SplitModel]) -> str:
    """Return the text of `schedule.c` for a schedule's table, and the split models of its tasks."""
    return _TableWriter(table, schedule, models).source()


def _waits_for(row: DispatchRow) -> list[RowWait]:
    """The rows whose outputs `row` needs, each with how many hyperperiods earlier it has its turn."""
    return [RowWait(other, row.lap - other.lap) for other in row.waits_for]


def _in_running_order(table: Dispatch) -> list[DispatchRow]:
    """The rows by start. Rows that take no time can share a start, and then each follows the rows that it waits for."""
    order: nx.DiGraph[DispatchRow] = nx.DiGraph()
    order.add_nodes_from(table.rows)
    for row in table.rows:
        order.add_edges_from((other, row) for other, back in (*_waits_for(row), *row.reads_from) if back == 0)
    return list(nx.lexicographical_topological_sort(order, key=lambda row: row.start))


class _TableWriter:
    """Turns names into indices and times into nanoseconds, and lays out the initialisers of `schedule.c`."""

    def __init__(self, table: Dispatch, schedule: list[TaskSchedule], models: list[SplitModel]) -> None:
        workload = table.workload
        self._table = table
        self._models = models
        self._groups = task_groups(table)
        self._stated_jobs = lay_out(workload, schedule)
        self._ns_per_unit = 10**9 // PER_SECOND[workload.unit]
        self._device_index = {name: index for index, name in enumerate(workload.device_names())}
        self._task_index = {task.name: index for index, task in enumerate(workload.tasks)}
        self._group_index = {name: index for index, group in enumerate(self._groups) for name in group.leaders}
        self._layer_index = {
            task.name: {layer.name: index for index, layer in enumerate(task.layers)} for task in workload.tasks
        }
        self._indices = SharedArray("uint32_t", "indices")
        self._waits = SharedArray("lp_wait", "waits")
        self._names = SharedArray("const char *", "names")
        self._sizes = SharedArray("int64_t", "sizes")

    def source(self) -> str:
        """Return the whole file."""
        hyperperiod_ns = math.floor(cycle_of(self._table.workload.timings()) * self._ns_per_unit)
        if hyperperiod_ns > LONGEST_HYPERPERIOD_NS:
            raise InputError("the hyperperiod is over 30 years, which the C dispatcher cannot count; use round periods")
        tensors, models, segments = self._model_entries()
        return render(
            "schedule.c",
            devices=self._device_entries(),
            groups=[self._group_entry(group) for group in self._groups],
            tasks=self._task_entries(),
            rows=self._row_entries(),
            tensors=tensors,
            models=models,
            segments=segments,
            shared_arrays=[self._names, self._indices, self._waits, self._sizes],
            hyperperiod_ns=hyperperiod_ns,
            longest_span_ns=self._ns(max(group.span + float(group.min_gap or 0) for group in self._groups)),
            largest_lap=max(row.lap for row in self._table.rows),
        )

    def _ns(self, time: float | Fraction) -> int:
        return round(time * self._ns_per_unit)

    def _device_entries(self) -> list[str]:
        occupied = self._table.workload.occupied()
        rows = defaultdict(list)
        for row in self._table.rows:
            if row.takes_time:
                rows[row.device].append(row.number)
        return [
            braced(
                c_string(name),
                c_string(device.provider),
                c_string(",".join(map(str, device.cores)) or None),
                self._names.add(map(c_string, device.options)),
                self._names.add(map(c_string, device.options.values())),
                len(device.options),
                self._indices.add_counted([self._device_index[other] for other in occupied[name]]),
                self._indices.add_counted(rows[name]),
            )
            for name, device in recorded_devices(self._table.workload).items()
        ]

    def _group_entry(self, group: TaskGroup) -> str:
        whole_ns, rest = divmod(group.period * self._ns_per_unit, 1)
        rest = rest.limit_denominator(LARGEST_DENOMINATOR)
        tasks = self._indices.add_counted([self._task_index[name] for name in group.leaders])
        min_gap_ns = self._ns(group.min_gap or 0)
        return braced(whole_ns, rest.numerator, rest.denominator, min_gap_ns, group.jobs, group.buffers, tasks)

    def _task_entries(self) -> list[str]:
        timings = self._table.workload.timings()
        releases = first_releases(self._table)
        instant_rows = defaultdict(list)
        if not all(row.takes_time for row in self._table.rows):
            for row in _in_running_order(self._table):
                if not row.takes_time:
                    instant_rows[row.task].append(row.number)
        entries = []
        for name, layers in self._layer_index.items():
            leaders = self._groups[self._group_index[name]].leaders[name]
            entry = braced(
                c_string(name),
                self._names.add(map(c_string, layers)),
                len(layers),
                self._group_index[name],
                self._ns(releases[name]),
                self._ns(max(releases[each] for each in (name, *leaders))),
                self._ns(timings[name].deadline),
                self._indices.add_counted([self._task_index[leader] for leader in leaders]),
                self._indices.add_counted(instant_rows[name]),
            )
            entries.append(entry)
        return entries

    def _row_entries(self) -> list[str]:
        rows_of_job = Counter((row.task, row.job) for row in self._table.rows)
        rows_of_group = Counter((self._group_index[row.task], row.job) for row in self._table.rows)
        segments = self._segments_by_start()
        entries = []
        for row in self._table.rows:
            first = self._layer_index[row.task][row.first_layer]
            last = self._layer_index[row.task][row.last_layer]
            jobs = self._stated_jobs[row.task]
            stated = sum(run.time for run in jobs[row.job % len(jobs)].runs[first : last + 1])
            entry = braced(
                self._device_index[row.device],
                self._task_index[row.task],
                row.job,
                row.lap,
                first,
                last,
                self._ns(row.start),
                self._ns(stated),
                rows_of_job[row.task, row.job],
                rows_of_group[self._group_index[row.task], row.job],
                *map(self._wait_list, (_waits_for(row), row.reads_from, row.freed_by)),
                self._indices.add_counted(_covering(segments[row.task, row.device], first, last)),
            )
            entries.append(entry)
        return entries

    def _wait_list(self, waits: Sequence[RowWait]) -> str:
        return self._waits.add_counted([braced(row.number, back) for row, back in waits])

    def _segments_by_start(self) -> dict[tuple[str, str], dict[int, dict[int, int]]]:
        """Each segment's index, by its task and device, then by its first layer, and then by its last."""
        found: dict[tuple[str, str], dict[int, dict[int, int]]] = defaultdict(dict)
        pairs = ((model, segment) for model in self._models for segment in model.segments)
        for index, (model, segment) in enumerate(pairs):
            found[model.task, segment.device].setdefault(segment.first_layer, {})[segment.last_layer] = index
        return found

    def _model_entries(self) -> tuple[list[str], list[str], list[str]]:
        """The entries of the tensors, of the models and of the segments."""
        tensors: list[str] = []
        models: list[str] = []
        segments: list[str] = []
        for index, model in enumerate(self._models):
            models.append(self._model_entry(model, first_tensor=len(tensors)))
            for name, tensor in model.tensors.items():
                shape = self._sizes.add(tensor.shape)
                tensors.append(braced(c_string(name), tensor.element_type, shape, len(tensor.shape), tensor.bytes))
            for segment in model.segments:
                entry = braced(
                    c_string(segment.file),
                    index,
                    self._device_index[segment.device],
                    segment.first_layer,
                    segment.last_layer,
                    self._tensor_list(model, segment.inputs),
                    self._tensor_list(model, segment.outputs),
                )
                segments.append(entry)
        return tensors, models, segments

    def _model_entry(self, model: SplitModel, first_tensor: int) -> str:
        return braced(
            self._task_index[model.task],
            model.segments[0].first_layer,
            max(segment.last_layer for segment in model.segments),
            f"tensors + {first_tensor}",
            len(model.tensors),
            self._tensor_list(model, model.inputs),
            self._tensor_list(model, model.outputs),
        )

    def _tensor_list(self, model: SplitModel, names: list[str]) -> str:
        """The initialiser of a list of these tensors' indices within their model."""
        position = {name: index for index, name in enumerate(model.tensors)}
        return self._indices.add_counted([position[name] for name in names])


def _covering(segments: dict[int, dict[int, int]], first: int, last: int) -> list[int]:
    """The indices of the segments that run the layers `first` to `last`, taking the longest wherever several fit."""
    # segments[first layer][last layer] is a segment's index. A layer that belongs to no model is skipped.
    chosen = []
    layer = first
    while layer <= last:
        if ends := [end for end in segments.get(layer, ()) if end <= last]:
            chosen.append(segments[layer][max(ends)])
            layer = max(ends)
        layer += 1
    return chosen
