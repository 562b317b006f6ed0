"""One run of a study, in a worker process. A solver that crashes, hangs or lies fails that run and no other."""

import functools
import math
import pickle
import platform
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from layerplan.api.kernels import load_kernels_for
from layerplan.api.kinds import kind_of
from layerplan.api.solver_specs import BuiltInSolver, resolve_solver
from layerplan.api.solving import InvalidAnswerError, available_cores, solve, split_goal
from layerplan.core.errors import SolverCrashError
from layerplan.core.processes.jobs import ProcessJob
from layerplan.core.processes.messages import Channel, Message
from layerplan.core.result import Verdict
from layerplan.reports.page import result_page
from layerplan.reports.shell import page_html
from layerplan.reports.study.design import SolverSpecification

PLOTLY_FILE = "plotly.min.js"
WARM_UP_SECONDS = 600
"""How long a run may take to compile its kernels, or to draw its page, before it counts as hung."""
MOST_TRACE_POINTS = 200
"""A longer trace is thinned to about this many points, which keeps the journal small."""


class RunRequest(NamedTuple):
    """All that one run needs, in a form that can be sent to another process or machine."""

    title: str
    """The title of the run's page."""
    problem: bytes
    """The problem, pickled."""
    specification: SolverSpecification
    seed: int
    settings: dict[str, Any]
    """The further arguments of `solve`: its limits and its goal."""


@dataclass(frozen=True)
class RunSummary:
    """What the study's journal and report keep of a run."""

    status: str
    """A result's status, or else `invalid`, `error` or `timeout`."""
    seconds: float
    objective: float | None = None
    bound: float | None = None
    reason: str | None = None
    trace: list[tuple[float, float]] = field(default_factory=list)
    """Each improvement of the objective, as the seconds since the start and the new value."""
    machine: str = ""
    """A one-line description of the machine that did the run."""


class RunOutput(NamedTuple):
    """A finished run: its summary and, unless it failed, its result as JSON and its HTML page."""

    summary: RunSummary
    result: str | None = None
    page: str | None = None


@functools.cache
def this_release() -> str:
    """The version of layerplan that is installed."""
    return metadata.version("layerplan")


def seconds_until_hung(time_limit: float | None) -> float:
    """How long a solver may run before it counts as hung."""
    return math.inf if time_limit is None else 1.5 * time_limit + 1.0


def execute(request: RunRequest) -> RunOutput:
    """Do one run in a worker process, and kill the process if it hangs."""
    began = time.monotonic()
    step = "start"  # what the worker is doing, worded to follow "It did not": start, answer or draw its answer
    with ProcessJob(f"{__name__}:_execute_here", (request,), WARM_UP_SECONDS, runs_users_code=True) as job:
        while job.running:
            for message in job.poll(min(0.2, max(0.0, job.deadline - time.monotonic()))):
                step = message.value
                allowed: float = WARM_UP_SECONDS
                if step == "answer":
                    began = time.monotonic()
                    allowed = seconds_until_hung(request.settings["time_limit"])
                job.deadline = time.monotonic() + allowed
        in_time = job.ended  # `running` also turns false at the deadline
        seconds = round(time.monotonic() - began, 3)
    if not in_time:
        reason = f"It did not {step} in {seconds:.1f} s, and was killed."
        return RunOutput(RunSummary("timeout", seconds, reason=reason))
    output: RunOutput = job.result or RunOutput(RunSummary("error", seconds, reason=f"It crashed: {job.failure}."))
    return output


def _execute_here(channel: Channel, request: RunRequest) -> RunOutput:
    """The worker process's side of `execute`. It announces each step, so that the other side can time it."""
    with _solver(request.specification) as solver:
        problem = pickle.loads(request.problem)
        _warm_up(problem, solver, request)
        channel.send(Message("next", "answer"))
        began = time.perf_counter()
        try:
            result = solve(problem, solver, seed=request.seed, **request.settings)
        except Exception as error:
            return RunOutput(_failure(error, round(time.perf_counter() - began, 6), request.specification.file))
    channel.send(Message("next", "draw its answer"))
    stride = len(result.trace) // MOST_TRACE_POINTS + 1
    trace = result.trace[:-1:stride] + result.trace[-1:]
    summary = RunSummary(
        result.status, result.seconds, result.objective, result.bound, result.reason, trace, _machine()
    )
    page = result_page(problem, result, Verdict(result.objective), request.title)
    return RunOutput(summary, result.to_json(), page_html(page, f"../{PLOTLY_FILE}"))


def _warm_up(problem: Any, solver: Any, request: RunRequest) -> None:
    """Compile a built-in solver's kernels and start its processes, so that neither counts in its time."""
    kind = kind_of(problem)
    chosen = resolve_solver(kind, solver, {})
    if isinstance(chosen, BuiltInSolver):
        load_kernels_for(problem, split_goal(kind, request.settings)[0], chosen)
        if chosen.solver.warm_up and not request.settings["iterations"]:  # a solve by count uses no other process
            chosen.solver.warm_up()


def _failure(error: Exception, seconds: float, file: Path | None) -> RunSummary:
    """The summary of a run whose solver raised an error. `file` is the user's own, if the solver is in one."""
    if isinstance(error, InvalidAnswerError):
        return RunSummary("invalid", seconds, reason=str(error))
    if isinstance(error, SolverCrashError):
        return RunSummary("error", seconds, reason=str(error))
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if file and Path(frame.filename).name == file.name] or frames
    place = f"{Path(own[-1].filename).name}, line {own[-1].lineno}"
    what = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    return RunSummary("error", seconds, reason=f"{place}: raised {what}")


@contextmanager
def _solver(specification: SolverSpecification) -> Iterator[Any]:
    """The solver in a form that `solve` takes. A user's file that is missing or has changed is written out again."""
    if specification.code is not None and specification.file is None:
        yield pickle.loads(specification.code)  # a function that was given from Python
    elif not specification.file or (
        specification.file.is_file() and specification.file.read_bytes() == specification.code
    ):
        yield specification.label  # a built-in solver, or a file that is unchanged
    else:  # `code` is the file's source as the study saved it
        with tempfile.TemporaryDirectory(prefix="layerplan-") as folder:
            (copy := Path(folder, specification.file.name)).write_bytes(specification.code or b"")
            # The label keeps what follows the file's name: the function and any options.
            yield f"{copy}{specification.label.rpartition('.py')[2]}"


@functools.cache
def _machine() -> str:
    """This machine in one line, for the foot of the report."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    model = next((x.partition(":")[2].strip() for x in lines if x.startswith("model name")), platform.machine())
    return f"{model}, {available_cores()} cores, {platform.system()}, Python {platform.python_version()}"
