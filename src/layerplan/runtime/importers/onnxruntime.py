"""Reads the JSON trace of an ONNX Runtime session with `enable_profiling`. The file's times are in microseconds."""

import statistics
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from layerplan.core.errors import InputError, listed, quoted
from layerplan.core.files.text import read_text
from layerplan.runtime.importers.hardware import Hardware, hardware_named
from layerplan.runtime.importers.onnxruntime_names import row_of
from layerplan.runtime.importers.operators import OperatorKind
from layerplan.runtime.importers.options import ImportOptions
from layerplan.runtime.importers.profile import DeviceProfile, Duration, ProfileRow, parse_json, peak_of

HOST = "cpu"
EXPECTED = "the file that a session with `enable_profiling` writes at `end_profiling()`"
SUFFIX = "_kernel_time"
CPU_PROVIDERS = ("", "CPU", "Xnnpack", "Dnnl", "ACL", "ArmNN")
QUEUEING_PROVIDERS = ("CUDA", "ROCM", "Dml", "WebGpu", "Js")
"""The providers whose nodes end once their kernels are queued, before the GPU has run them."""
GPU_PROVIDERS = (*QUEUEING_PROVIDERS, "Tensorrt", "NvTensorRTRTX", "MIGraphX")
"""All the providers that use a GPU. The last three wait for their subgraphs in some versions and settings only."""
QUEUED = (
    "a GPU's nodes are timed only until they are queued; use a build of ONNX Runtime with --enable_cuda_profiling, "
    "or `layerplan profile`"
)
LEAST_COVERED = 0.8
"""The share of a run that its nodes must account for. ONNX Runtime itself seldom takes more than the other 20%."""
MOST_UNCLAIMED = 0.02
"""The share of the GPU's kernel time that may belong to no node, and so to no layer."""


@dataclass(frozen=True, slots=True)
class _Arguments:
    """The part of an event's `args` that the import uses."""

    op_name: str = ""
    provider: str = ""
    node_index: str | int = ""
    parent_name: str = ""
    output_type_shape: list[dict[str, list[int]]] | str = ""


@dataclass(frozen=True, slots=True)
class _Event:
    """One event in Chrome's trace format: its category, thread, start and duration have that format's names."""

    name: str
    cat: str = ""
    tid: int | str = 0
    ts: float = 0
    dur: Duration = 0
    args: _Arguments = field(default_factory=_Arguments)


@dataclass(frozen=True)
class _Node:
    """One node of the graph, with its times in ms in each run after the warm-up."""

    row: ProfileRow
    provider: str
    on_host: list[float]
    """The time from its start until it returned."""
    in_kernels: list[float]
    """What the GPU spent on it. It is all zeros unless the build traces the GPU."""


def read(path: Path, device: str, options: ImportOptions) -> DeviceProfile:
    """Read each node's times, and refuse a trace that does not show how long a GPU worked."""
    events = parse_json(list[_Event], read_text(path), EXPECTED)
    runs_of: dict[tuple[str, str | int], list[_Event]] = defaultdict(list)
    for event in _outermost_nodes(events):
        runs_of[event.name, event.args.node_index].append(event)
    if not runs_of:
        raise InputError(f"times no node; run the model at least twice, and give {EXPECTED}")
    kernels_of: dict[str, list[_Event]] = defaultdict(list)
    for event in events:
        if event.cat == "Kernel":
            kernels_of[event.args.parent_name].append(event)
    nodes = [_node(runs, kernels_of.get(name, [])) for (name, _), runs in runs_of.items()]
    if hardware_named(device) == "NPU" and any(node.provider == "Tensorrt" for node in nodes):
        raise InputError(
            f"cannot show that {quoted(device)} did the work, as ONNX Runtime lets TensorRT fall back to the GPU "
            "without a trace of it; profile a DLA with trtexec, and use `layerplan import trtexec`"
        )
    _require_kernels(nodes)
    _require_claimed(kernels_of, list(runs_of.values()))
    rows = _timed_rows(nodes)
    whole_runs = [event.dur / 1000 for event in events if event.name == "model_run"]
    total = statistics.fmean(whole_runs[1:] or whole_runs) if whole_runs else None  # without the warm-up, if possible
    profile = DeviceProfile(rows, total, on_accelerator=any(row.offloaded for row in rows), hardware=_hardware(nodes))
    if all(len(runs) == 1 for runs in runs_of.values()):
        profile.notes.append("The only run is the first, which warms up. Profile more runs for truer times.")
    if total and profile.total < LEAST_COVERED * total:
        covered = f"nodes account for only {profile.total:.4g} ms of a run's {total:.4g} ms"
        if any(node.provider in GPU_PROVIDERS for node in nodes):
            raise InputError(f"{covered}, as {QUEUED}")
        profile.notes.append(f"The {covered}. The rest is the executor's and the profiler's own, and in no layer.")
    return profile


def _outermost_nodes(events: list[_Event]) -> list[_Event]:
    """The nodes' events in order, without those inside an If, a Loop or a Scan, which is timed as a whole."""
    nodes = sorted(
        (event for event in events if event.cat == "Node" and event.name.endswith(SUFFIX)), key=lambda event: event.ts
    )
    outermost = []
    running: dict[int | str, _Event] = {}  # the last outermost node of each thread
    for node in nodes:
        outer = running.get(node.tid)
        if not (outer and outer.ts < node.ts < outer.ts + outer.dur):
            outermost.append(node)
            running[node.tid] = node
    return outermost


def _node(runs: list[_Event], kernels: list[_Event]) -> _Node:
    """Gather a node's runs. A kernel belongs to the last run that started before it."""
    starts = [run.ts for run in runs]
    in_kernels = [0.0] * len(runs)
    for kernel in kernels:
        in_kernels[max(0, bisect_right(starts, kernel.ts) - 1)] += kernel.dur / 1000
    # The first run tries out kernels, so it is left out. If the trace dates all kernels to it, they are averaged.
    steady = in_kernels[1:] if any(in_kernels[1:]) else [statistics.fmean(in_kernels)]
    on_host = [run.dur / 1000 for run in runs[1:] or runs]
    arguments = runs[0].args
    provider = arguments.provider.removesuffix("ExecutionProvider")
    row = row_of(runs[0].name.removesuffix(SUFFIX), arguments.op_name, statistics.fmean(on_host))
    row = replace(row, offloaded=provider not in CPU_PROVIDERS, output_shape=_output_shape(runs))
    return _Node(row, provider, on_host, steady)


def _output_shape(runs: list[_Event]) -> tuple[int, ...]:
    """The shape of a node's first output, if the trace has it and it is the same in every run."""
    outputs = runs[0].args.output_type_shape
    if not outputs or isinstance(outputs, str) or any(run.args.output_type_shape != outputs for run in runs):
        return ()
    return tuple(length for shape in outputs[0].values() for length in shape)


def _hardware(nodes: list[_Node]) -> Hardware | None:
    """What ran the nodes, by their providers, or None if those do not say."""
    providers = {node.provider for node in nodes if node.row.offloaded and not node.row.converts}
    if not providers:
        return "CPU" if any(node.provider for node in nodes) else None
    return "GPU" if providers <= set(GPU_PROVIDERS) else None


def _require_kernels(nodes: list[_Node]) -> None:
    """Refuse queued nodes without kernel events. Only a light one, such as a Reshape, may have no kernel to run."""
    queued = [node for node in nodes if node.provider in QUEUEING_PROVIDERS and not node.row.converts]
    untimed = [node.row for node in queued if not any(node.in_kernels)]
    # If the build does trace the GPU, only convolutions, matrix products and compiled subgraphs must have kernels.
    if any(any(node.in_kernels) for node in nodes if not node.row.converts):
        untimed = [row for row in untimed if row.operator is OperatorKind.PRODUCT or row.subgraph]
    if untimed:
        raise InputError(f"has no kernel events for {listed(row.label for row in untimed)}, and {QUEUED}")


def _require_claimed(kernels_of: dict[str, list[_Event]], runs_by_node: list[list[_Event]]) -> None:
    """Refuse a trace in which the GPU did work, after the warm-up, that names no node."""
    names = {runs[0].name for runs in runs_by_node}
    warm = runs_by_node[0][:2][-1].ts  # the start of the second run, or of the only one
    spent = {
        parent: sum(kernel.dur for kernel in kernels if kernel.ts >= warm and not kernel.name.startswith("Memcpy"))
        for parent, kernels in kernels_of.items()
    }
    unclaimed = sum(time for parent, time in spent.items() if parent not in names)
    if unclaimed > MOST_UNCLAIMED * sum(spent.values()):
        raise InputError(
            f"{unclaimed / sum(spent.values()):.0%} of the GPU's kernel time names no node of the main graph, "
            "so it would be in no layer; use `layerplan profile`"
        )


def _timed_rows(nodes: list[_Node]) -> list[ProfileRow]:
    """Time each node. A copy from a GPU first waits for the queued kernels, and that wait is no part of the copy."""
    rows: list[ProfileRow] = []
    queued = 0.0  # the kernel time that the GPU still has to work off
    untraced = 0.0  # the time of the subgraphs since the last CPU node that have no kernel events
    for node in nodes:
        row = node.row
        in_kernels = statistics.fmean(node.in_kernels)
        wait = queued if row.converts else 0.0
        mean = max(row.mean - wait, in_kernels)
        if row.converts and node.provider in GPU_PROVIDERS and 0 < untraced < mean:
            raise InputError(
                f"the copy {quoted(row.label)} takes {mean:.4g} ms after {untraced:.4g} ms of work, so it holds the "
                f"wait for that work: {QUEUED}"
            )
        rows.append(replace(row, mean=mean, peak=max(peak_of(node.on_host) - wait, peak_of(node.in_kernels))))
        queued = max(0.0, queued + in_kernels - row.mean)  # the GPU works on while the host is in this node
        if not row.offloaded:
            untraced = 0.0
        elif row.subgraph and not in_kernels:
            untraced += row.mean
    return rows
