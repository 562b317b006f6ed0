"""The limits on products of a workload's sizes, which keep a solve within 4 GB. docs/workload-format.md lists them."""

from layerplan.core.errors import InputError
from layerplan.instances.scheduling.problem import Task, Workload

MOST_OPTIONS = 4_000_000
"""The limit on options (a layer run on one device). Each of at least two search threads keeps 200 bytes for each."""
MOST_SEGMENT_COUNTS = 40_000_000
"""The limit on options times devices. Under `max_segments`, each option counts the segments on every device."""
MOST_JOBS_BY_DEVICES = 10_000_000
"""The limit on jobs times devices. A search prices every device for every job."""
MOST_TRANSFER_CELLS = 10_000_000
"""The limit on the table of transfers by source, where each has a row with a cell for every device."""


def require_solvable_size(workload: Workload, tasks: list[Task], jobs: list[int]) -> None:
    """Refuse `tasks`, each unrolled into its number of `jobs`, if their array form would be too large to search."""
    devices = len(workload.device_names())
    runs = sum(count * len(task.layers) for task, count in zip(tasks, jobs, strict=True))
    # A layer has at most two options on a device, so this product is at least as large as every count below.
    if 2 * runs * devices**2 <= MOST_OPTIONS:  # then no limit can be reached, and nothing needs counting
        return
    segmented = {device.name for device in workload.segmented_devices()}
    options = sum(count * _options_of(task, segmented) for task, count in zip(tasks, jobs, strict=True))
    fewer = "merge layers, or leave out devices"
    if max(jobs) > 1:
        fewer += ", or solve without --per-job"
    _require(options, MOST_OPTIONS, "times (one for each layer run and device that can run it)", fewer)
    _require(sum(jobs) * devices, MOST_JOBS_BY_DEVICES, "pairs of a job and a device", fewer)
    if any(device.max_segments is not None for device in workload.segmented_devices()):
        _require(options * devices, MOST_SEGMENT_COUNTS, "pairs of a time and a device, under `max_segments`", fewer)
    by_source = sum(type(delay) is dict for task in tasks for layer in task.layers for delay in layer.transfer.values())
    fix = "give each transfer as one number"
    _require(by_source * devices, MOST_TRANSFER_CELLS, "pairs of a transfer by source and a device", fix)


def _options_of(task: Task, segmented: set[str]) -> int:
    """How many options the task's layers have at most. On a device with segments, a layer can open or continue one."""
    return sum(len(layer.time) + len(segmented.intersection(layer.time)) for layer in task.layers)


def _require(count: int, limit: int, what: str, fix: str) -> None:
    if count > limit:
        raise InputError(f"the workload has {count:,} {what}, and the limit is {limit:,}; {fix}")
