"""The importers of flexible job shops, job shops and flow shops, which become workloads.

Each job becomes a task, each operation a layer and each machine a device. All tasks share one period, which is long
enough to run every operation in turn, so that no deadline binds.
"""

from collections.abc import Callable
from pathlib import Path

from layerplan.core import limits
from layerplan.core.errors import InputError
from layerplan.core.files.documents import Document, naming
from layerplan.core.files.text import read_text
from layerplan.instances.importers.numbers import NumberReader

Operation = dict[int, float]
"""The time on each machine that can run an operation, by the machine's number in the file."""
JobReader = Callable[[NumberReader, int, str], list[Operation]]
"""A function that reads the next job's operations, given the number of machines and the job's name."""


def read_flexible(paths: list[Path]) -> Document:
    """Read a flexible job shop. Each job is its number of operations, and each of those a number of pairs."""
    return _read(paths, "fjsp", _flexible_job)


def read_job_shop(paths: list[Path]) -> Document:
    """Read a job shop. Each job is a pair `machine time` for every machine."""
    return _read(paths, "jobshop", _job_shop_job)


def read_flow_shop(paths: list[Path]) -> Document:
    """Read a flow shop. Each job is its time on every machine in turn."""
    return _read(paths, "flowshop", _flow_shop_job)


def _flexible_job(numbers: NumberReader, _machines: int, job: str) -> list[Operation]:
    return [
        dict(_pair(numbers, job) for _ in range(numbers.count(f"machines for an operation of {job}")))
        for _ in range(numbers.count(f"operations of {job}"))
    ]


def _job_shop_job(numbers: NumberReader, machines: int, job: str) -> list[Operation]:
    return [dict([_pair(numbers, job)]) for _ in range(machines)]


def _flow_shop_job(numbers: NumberReader, machines: int, job: str) -> list[Operation]:
    return [{machine + 1: _time(numbers, job)} for machine in range(machines)]


def _pair(numbers: NumberReader, job: str) -> tuple[int, float]:
    machine = numbers.take(f"a machine of {job}")
    if machine < 0 or not machine.is_integer():
        raise InputError(f"line {numbers.line}: {machine:g} is no machine's number, and one of {job} belongs there")
    return int(machine), _time(numbers, job)


def _time(numbers: NumberReader, job: str) -> float:
    time = numbers.take(f"a time of {job}")
    if time < 0:
        raise InputError(f"line {numbers.line}: {job} has the time {time:g}, which is negative")
    return int(time) if time.is_integer() else time


def _read(paths: list[Path], form: str, read_job: JobReader) -> Document:
    """Read one file of any of the three formats, as the document of a workload."""
    if len(paths) != 1:
        raise InputError(f"{form} takes one file, not {len(paths)}; import each on its own")
    with naming(paths[0]):
        lines = ["" if line.lstrip().startswith("#") else line for line in read_text(paths[0]).splitlines()]
        # The first line may go on after its two counts, as with the mean number of machines for an operation.
        header = next((index for index, line in enumerate(lines) if line.split()), 0)
        lines[header : header + 1] = [" ".join(line.split()[:2]) for line in lines[header : header + 1]]
        numbers = NumberReader("\n".join(lines), "the file starts with `jobs machines`, and every count is at least 1")
        count = numbers.count("jobs")
        machines = numbers.count("machines")
        limits.require_at_most(count, limits.TASKS, "jobs")
        limits.require_at_most(machines, limits.DEVICES, "machines")
        jobs = [read_job(numbers, machines, f"job {job + 1}") for job in range(count)]
        if numbers.more_follow():
            raise InputError(
                f"line {numbers.line}: numbers follow the last job; check the counts, and that it is a {form}"
            )
        return {"origin": {"format": form, "file": paths[0].name}} | _workload(jobs, machines)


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
    period = sum(max(operation.values()) for job in jobs for operation in job) or 1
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
    return {"devices": list(names.values()), "tasks": tasks}
