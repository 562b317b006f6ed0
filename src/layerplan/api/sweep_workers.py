"""Share out a sweep's points between this process and worker processes.

A point is one combination of the swept values, which is solved within its own time limit. Much of that time is spent in
Python, so threads alone would wait for the GIL and find worse answers. Instead one thread solves points here, and each
other thread feeds one worker process. A worker takes no point until it has loaded its kernels (the functions that numba
compiles), so a short sweep never waits for a worker to start.
"""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event
from typing import Any

from layerplan.api.sweep_points import PointRequest, load_kernels, solve_point
from layerplan.core.processes.jobs import ProcessJob, kill_idle
from layerplan.core.processes.messages import Channel
from layerplan.instances.scheduling.sweep import SweepPoint

POLL_SECONDS = 0.02
"""How often a waiting thread checks whether it should stop."""


class SweepRun:
    """A sweep in progress, with its waiting and finished points. Each thread takes the next point when it is free."""

    def __init__(self, requests: list[PointRequest]) -> None:
        self._total = len(requests)
        self._waiting = deque(enumerate(requests))
        self._finished: dict[int, SweepPoint] = {}
        self._stop = Event()

    def run(self, cores: int, cancel: Event, on_progress: Callable[[int, int], None]) -> list[SweepPoint]:
        """Solve the points on this many cores until `cancel` is set, and return those that finished, in order."""
        on_progress(0, self._total)
        reported = 0
        with ThreadPoolExecutor(cores, thread_name_prefix="layerplan") as pool:
            try:
                pending = {pool.submit(self._solve_waiting, solve_point)}
                pending |= {pool.submit(self._use_worker) for _ in range(min(cores, self._total) - 1)}
                while reported < self._total and not cancel.is_set():
                    ended, pending = wait(pending, POLL_SECONDS)
                    for thread in ended:
                        thread.result()  # which raises the thread's error, if it had one
                    while reported < len(self._finished):
                        reported += 1
                        on_progress(reported, self._total)
            finally:
                self._stop.set()
        kill_idle(__name__)
        return [self._finished[number] for number in sorted(self._finished)]

    def _solve_waiting(self, solve: Callable[[PointRequest, Event], SweepPoint | None]) -> None:
        """Pass one waiting point after another to `solve`. If it returns None, solve that point in this process."""
        while not self._stop.is_set():
            try:
                number, request = self._waiting.popleft()
            except IndexError:
                return
            point = solve(request, self._stop)
            if point is None and not self._stop.is_set():  # the worker failed, and any error is raised again here
                point = solve_point(request, self._stop)
            if point:
                self._finished[number] = point

    def _use_worker(self) -> None:
        """Start a worker process, and give it points once it is ready."""
        if _call_worker("_load_kernels_here", (), self._stop):
            self._solve_waiting(lambda request, stop: _call_worker("_solve_here", (request,), stop))


def _call_worker(function: str, arguments: tuple[Any, ...], stop: Event) -> Any:
    """Call a function of this module in a worker process. Return None if it fails, or if `stop` is set first."""
    with ProcessJob(f"{__name__}:{function}", arguments, math.inf) as job:
        while job.running and not stop.is_set():
            list(job.poll(POLL_SECONDS))
    return job.result


def _load_kernels_here(_: Channel) -> bool:
    load_kernels()
    return True


def _solve_here(channel: Channel, request: PointRequest) -> SweepPoint | None:
    load_kernels()  # which takes no time, unless this process replaces one that failed
    return solve_point(request, channel.stop)
