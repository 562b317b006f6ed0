"""The importers of flexible job shops, job shops and flow shops, which become workloads.

Each job becomes a task, each operation a layer and each machine a device. All tasks share one period, which is long
enough to run every operation in turn, so that no deadline binds.
"""

import itertools
import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from layerplan.core import limits
from layerplan.core.errors import InputError
from layerplan.core.files.documents import Document, naming
from layerplan.core.files.text import read_text
from layerplan.instances.importers.numbers import NumberReader
from layerplan.instances.importers.shop_file import ShopFile, split_shop_file

Operation = dict[int, float]
"""The time on each machine that can run an operation, by the machine's number in the file."""
MOST_PAIRS = 1_000_000
"""The most pairs `machine time` in a flexible job shop."""
SQUARE_NOTE = (
    "There are as many jobs as machines, so the file does not show what its rows are. Each was read as a job. If each "
    "is a machine, as in Taillard's files, put the line `processing times:` above them."
)


class Shop(NamedTuple):
    """Each job's operations in order, and a note for the user if the file could be read in another way."""

    jobs: list[list[Operation]]
    note: str | None = None


def read_flexible(paths: list[Path]) -> Document:
    """Read a flexible job shop.

    A job is written as its count of operations, and each operation as a count and that many pairs `machine time`.
    """
    return _read(paths, "fjsp", _flexible_shop)


def read_job_shop(paths: list[Path]) -> Document:
    """Read a job shop, as a pair `machine time` for each operation or as Taillard's two tables."""
    return _read(paths, "jobshop", _job_shop)


def read_flow_shop(paths: list[Path]) -> Document:
    """Read a flow shop, as a row of times for each job or for each machine, or written as a job shop."""
    return _read(paths, "flowshop", _flow_shop)


def _read(paths: list[Path], form: str, read_shop: Callable[[ShopFile], Shop]) -> Document:
    """Read one file of any of the three formats, as the document of a workload."""
    if len(paths) != 1:
        raise InputError(f"{form} takes one file, not {len(paths)}; import each on its own")
    with naming(paths[0]):
        file = split_shop_file(read_text(paths[0]))
        shop = read_shop(file)
        file.require_end(form)
        origin = {"format": form, "file": paths[0].name} | ({"note": shop.note} if shop.note else {})
        return {"origin": origin} | _workload(shop.jobs, file.machines)


def _flexible_shop(file: ShopFile) -> Shop:
    """Read the jobs of a flexible job shop, and stop as soon as a count passes a limit."""
    jobs = []
    num_operations = num_pairs = 0
    for job in _job_names(file):
        length = file.numbers.count(f"operations of {job}")
        num_operations += length
        limits.require_at_most(num_operations, limits.LAYERS, "operations")
        operations = []
        for _ in range(length):
            choices = file.numbers.count(f"machines for an operation of {job}")
            num_pairs += choices
            limits.require_at_most(num_pairs, MOST_PAIRS, "pairs of a machine and a time")
            operation: Operation = {}
            for _ in range(choices):
                machine, time = _pair(file.numbers, job)
                operation[machine] = min(time, operation.get(machine, time))
            operations.append(operation)
        jobs.append(operations)
    return Shop(jobs)


def _job_shop(file: ShopFile) -> Shop:
    """Read the jobs of a job shop. Taillard's files give all the times first, and then all the machines."""
    limits.require_at_most(file.jobs * file.machines, limits.LAYERS, "operations")
    steps = range(file.machines)
    if not file.is_taillards:
        return Shop([[dict([_pair(file.numbers, job)]) for _ in steps] for job in _job_names(file)])
    times = {job: [_time(file.numbers, job) for _ in steps] for job in _job_names(file)}
    return Shop([[{_machine(file.numbers, job): time} for time in row] for job, row in times.items()])


def _flow_shop(file: ShopFile) -> Shop:
    """Read the jobs of a flow shop, whose layout shows in its label or in the lengths of its rows."""
    limits.require_at_most(file.jobs * file.machines, limits.LAYERS, "operations")
    lengths = [len(row) for row in itertools.islice(file.rows(), limits.LAYERS)]
    is_square = file.jobs == file.machines
    if lengths[: file.jobs] == [2 * file.machines] * file.jobs:  # a row of pairs `machine time` for each job
        return _job_shop(file)
    names = _job_names(file)
    machines = range(1, file.machines + 1)
    # A row for each machine. A square table is read that way only if it has Taillard's label.
    if lengths[: file.machines] == [file.jobs] * file.machines and (file.is_taillards or not is_square):
        by_machine = [[{machine: _time(file.numbers, job)} for job in names] for machine in machines]
        return Shop([list(operations) for operations in zip(*by_machine, strict=True)])
    if file.is_taillards and lengths[: file.jobs] != [file.machines] * file.jobs:
        raise InputError(f"its table of times should have {file.machines} rows of {file.jobs}; check the counts")
    jobs = [[{machine: _time(file.numbers, job)} for machine in machines] for job in names]
    return Shop(jobs, SQUARE_NOTE if is_square and file.jobs > 1 else None)


def _job_names(file: ShopFile) -> list[str]:
    """What the messages call each job."""
    return [f"job {number}" for number in range(1, file.jobs + 1)]


def _pair(numbers: NumberReader, job: str) -> tuple[int, float]:
    """Read a machine's number and then a time."""
    return _machine(numbers, job), _time(numbers, job)


def _machine(numbers: NumberReader, job: str) -> int:
    """Read a machine's number, for the job with this name."""
    machine = numbers.take(f"a machine of {job}")
    if machine < 0 or not machine.is_integer():
        raise InputError(f"line {numbers.line}: {machine:g} is no machine's number, and one of {job} belongs there")
    return int(machine)


def _time(numbers: NumberReader, job: str) -> float:
    """Read a time of the job with this name. A whole one is returned as an int."""
    time = numbers.take(f"a time of {job}")
    if time < 0:
        raise InputError(f"line {numbers.line}: {job} has the time {time:g}, which is negative")
    return int(time) if time.is_integer() else time


def _workload(jobs: list[list[Operation]], machines: int) -> Document:
    """Turn the jobs into a workload. The machines may be numbered from 0 or from 1."""
    used = {machine for job in jobs for operation in job for machine in operation}
    first = min(1, *used)
    if max(used) >= first + machines:
        raise InputError(
            f"it has {machines} machines, but uses numbers from {min(used)} to {max(used)}; check its format"
        )
    digits = len(str(first + machines - 1))
    names = {machine: f"m{machine:0{digits}}" for machine in range(first, first + machines)}
    # Whole numbers add up exactly. As floats, 0.1 + 0.7 is less than the 0.8 that the two operations need.
    period = sum(math.ceil(max(operation.values())) for job in jobs for operation in job) or 1
    tasks = [
        {
            "name": f"job{number}",
            "period": period,
            "layers": [
                {"name": f"op{step}", "time": {names[machine]: time for machine, time in operation.items()}}
                for step, operation in enumerate(job, 1)
            ],
        }
        for number, job in enumerate(jobs, 1)
    ]
    # A shop's times have no unit, so one whose period would be too long in ms takes a smaller one.
    unit = "ms" if period <= 1000 * limits.LONGEST_SECONDS else "us"
    return {"unit": unit, "devices": list(names.values()), "tasks": tasks}
