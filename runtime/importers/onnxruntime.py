"""ONNX Runtime: the JSON trace of a session with `enable_profiling`. Its times are in microseconds."""

import re
import statistics
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from layerplan.instances.errors import InputError
from layerplan.instances.files.text import read_text
from layerplan.runtime.importers.profile import Duration, Profile, Row, parse_json, peak_of

HOST = "cpu"
EXPECTED = "the file that a session with `enable_profiling` writes at `end_profiling()`"
SUFFIX = "_kernel_time"
CPU_PROVIDERS = ("", "CPU", "Xnnpack", "Dnnl", "ACL", "ArmNN")
QUEUEING_PROVIDERS = ("CUDA", "ROCM", "Dml", "WebGpu", "Js")
CONVERSIONS = ("MemcpyFromHost", "MemcpyToHost", "ReorderInput", "ReorderOutput")
# The optimiser names a node in a blocked layout for its last output, and other fusions for their first node or none.
BLOCKED = re.compile(r"(_output_\d+)?(_bn|_mul)?_nchwc(_token_\d+)?$")
FUSION = re.compile(r"Fus(ed|ion)|^fused |_token_\d+$|^(QLinear|QGemm|Nhwc|Skip|Embed|Bias|Quick|Fast|Attention|Gelu)")
COMPILED = re.compile(r"^TRTKernel_|ExecutionProvider_|^(QNN|NNAPI|CoreML|MGXKernel|OpenVINO-EP)[_-]|^EPContext$")
LEAST_COVERED = 0.8


@dataclass(frozen=True, slots=True)
class _Arguments:
    op_name: str = ""
    provider: str = ""
    node_index: str | int = ""
    parent_name: str = ""


@dataclass(frozen=True, slots=True)
class _Event:
    name: str
    cat: str = ""
    tid: int | str = 0
    ts: float = 0
    dur: Duration = 0
    args: _Arguments = field(default_factory=_Arguments)


def read(path: Path, device: str) -> Profile:
    events = parse_json(list[_Event], read_text(path), EXPECTED)
    runs_of: dict[tuple[str, str | int], list[_Event]] = defaultdict(list)
    for event in _outermost_nodes(events):
        runs_of[event.name, event.args.node_index].append(event)
    if not runs_of:
        raise InputError(f"times no node; run the model at least twice, and give {EXPECTED}")
    # Builds that trace the GPU add an event for each kernel, which can far outlast the node that queued it.
    kernels: dict[str, float] = defaultdict(float)
    for event in events:
        if event.cat == "Kernel":
            kernels[event.args.parent_name] += event.dur / 1000
    rows = [_row(runs, kernels.get(name, 0) / len(runs)) for (name, _), runs in runs_of.items()]
    whole_runs = [event.dur / 1000 for event in events if event.name == "model_run"]
    total = statistics.fmean(whole_runs[1:] or whole_runs) if whole_runs else None
    profile = Profile(rows, total, on_accelerator=any(row.offloaded for row in rows))
    if all(len(runs) == 1 for runs in runs_of.values()):
        profile.notes.append("The only run is the first, which warms up. Profile more runs for truer times.")
    if total and profile.total < LEAST_COVERED * total:
        covered = f"nodes account for only {profile.total:.4g} ms of a run's {total:.4g} ms"
        if any(_provider(runs[0]) in QUEUEING_PROVIDERS for runs in runs_of.values()):
            raise InputError(
                f"{covered}, as a GPU's nodes are timed only until they are queued; "
                "use a build of ONNX Runtime with --enable_cuda_profiling, or `layerplan profile`"
            )
        profile.notes.append(f"The {covered}. The rest is the executor's and the profiler's own, and in no layer.")
    return profile


def _outermost_nodes(events: list[_Event]) -> list[_Event]:
    """The time of an If, a Loop or a Scan includes that of the nodes inside it."""
    nodes = sorted((x for x in events if x.cat == "Node" and x.name.endswith(SUFFIX)), key=lambda event: event.ts)
    outermost, running = [], dict[int | str, _Event]()
    for node in nodes:
        outer = running.get(node.tid)
        if not (outer and outer.ts < node.ts < outer.ts + outer.dur):
            outermost.append(node)
            running[node.tid] = node
    return outermost


def _provider(event: _Event) -> str:
    return event.args.provider.removesuffix("ExecutionProvider")


def _row(runs: list[_Event], in_kernels: float) -> Row:
    times = [event.dur / 1000 for event in runs[1:] or runs]
    label, operator = runs[0].name.removesuffix(SUFFIX), runs[0].args.op_name
    compiled = bool(COMPILED.search(label) or COMPILED.search(operator))
    blocked = BLOCKED.search(label)
    fused = not blocked and bool(FUSION.search(label) or FUSION.search(operator))
    name = label[: blocked.start()] if blocked else label.removeprefix("fused ")
    return Row(
        label,
        max(statistics.fmean(times), in_kernels),
        () if compiled or not name else (name,),
        peak_of(times),
        converts=operator in CONVERSIONS,
        offloaded=_provider(runs[0]) not in CPU_PROVIDERS,
        subgraph=compiled,
        hides_earlier=compiled or bool(blocked) or (fused and operator not in ("FusedConv", "FusedGemm")),
        hides_later=compiled or fused,
    )
