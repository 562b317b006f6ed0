"""One run, in a warm process. Whatever its solver does, it costs one row."""

import functools
import math
import pickle
import platform
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from layerplan.api.kinds import kind_of
from layerplan.api.solver_specs import BuiltIn, resolve_solver
from layerplan.api.solving import InvalidAnswerError, available_cores, compile_kernels, solve
from layerplan.core.errors import SolverCrashError
from layerplan.core.processes.jobs import ProcessJob
from layerplan.core.processes.messages import Channel, Message
from layerplan.core.result import Verdict
from layerplan.reports.page import result_page
from layerplan.reports.study.design import Entrant

PLOTLY_FILE = "plotly.min.js"
WARM_UP_SECONDS = 600
MOST_TRACE_POINTS = 200


class Order(NamedTuple):
    """All that a run needs, wherever it runs."""

    title: str
    problem: bytes
    entrant: Entrant
    seed: int
    settings: dict[str, Any]


@dataclass(frozen=True)
class Summary:
    """What the study's journal and report keep of a run."""

    status: str
    """A result's status, or else `invalid`, `error` or `timeout`."""
    seconds: float
    objective: float | None = None
    bound: float | None = None
    reason: str | None = None
    trace: list[tuple[float, float]] = field(default_factory=list)
    machine: str = ""


class Attempt(NamedTuple):
    summary: Summary
    result: str | None = None
    page: str | None = None


@functools.cache
def this_release() -> str:
    return metadata.version("layerplan")


def patience(time_limit: float | None) -> float:
    """How long a solver may run before it counts as hung."""
    return math.inf if time_limit is None else 1.5 * time_limit + 1.0


def attempt(order: Order) -> Attempt:
    began, waiting_for = time.monotonic(), "start"
    with ProcessJob(f"{__name__}:_attempt_here", (order,), WARM_UP_SECONDS, runs_users_code=True) as job:
        while job.running:
            for message in job.poll(min(0.2, max(0.0, job.deadline - time.monotonic()))):
                waiting_for = message.value
                if waiting_for == "answer":
                    began = time.monotonic()
                allowed = patience(order.settings["time_limit"]) if waiting_for == "answer" else WARM_UP_SECONDS
                job.deadline = time.monotonic() + allowed
        in_time, seconds = job.ended, round(time.monotonic() - began, 3)
    if not in_time:
        return Attempt(
            Summary("timeout", seconds, reason=f"It did not {waiting_for} in {seconds:.1f} s, and was killed.")
        )
    finished: Attempt = job.result or Attempt(Summary("error", seconds, reason=f"It crashed: {job.failure}."))
    return finished


def _attempt_here(line: Channel, order: Order) -> Attempt:
    with _solver(order.entrant) as solver:
        return _run(line, order, pickle.loads(order.problem), solver)


def _run(line: Channel, order: Order, problem: Any, solver: Any) -> Attempt:
    kind = kind_of(problem)
    if isinstance(chosen := resolve_solver(kind, solver, {}), BuiltIn):
        compile_kernels(kind.name, chosen.name, chosen.options)
        if chosen.solver.warm_up and not order.settings["iterations"]:
            chosen.solver.warm_up()
    line.send(Message("next", "answer"))
    began = time.perf_counter()
    try:
        result = solve(problem, solver, seed=order.seed, **order.settings)
    except Exception as error:
        invalid = isinstance(error, InvalidAnswerError)
        explains_itself = invalid or isinstance(error, SolverCrashError)
        reason = str(error) if explains_itself else f"It raised {type(error).__name__}: {error}"
        return Attempt(Summary("invalid" if invalid else "error", round(time.perf_counter() - began, 6), reason=reason))
    line.send(Message("next", "draw its answer"))
    trace = result.trace[:-1][:: len(result.trace) // MOST_TRACE_POINTS + 1] + result.trace[-1:]
    summary = Summary(result.status, result.seconds, result.objective, result.bound, result.reason, trace, _machine())
    page = result_page(problem, result, Verdict(result.objective), order.title, f"../{PLOTLY_FILE}")
    return Attempt(summary, result.to_json(), page)


@contextmanager
def _solver(entrant: Entrant) -> Iterator[Any]:
    if entrant.code is not None and entrant.file is None:
        yield pickle.loads(entrant.code)
    elif not entrant.file or (entrant.file.is_file() and entrant.file.read_bytes() == entrant.code):
        yield entrant.label
    else:
        with tempfile.TemporaryDirectory(prefix="layerplan-") as folder:
            (copy := Path(folder, entrant.file.name)).write_bytes(entrant.code or b"")
            yield f"{copy}{entrant.label.rpartition('.py')[2]}"


@functools.cache
def _machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    model = next((x.partition(":")[2].strip() for x in lines if x.startswith("model name")), platform.machine())
    return f"{model}, {available_cores()} cores, {platform.system()}, Python {platform.python_version()}"
