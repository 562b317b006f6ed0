"""Spreading the runs of a comparison study over a Dask cluster."""

import itertools
import sys
import threading
from collections.abc import Iterator
from typing import Any

from layerplan.core.errors import InputError
from layerplan.core.extras import require_extra
from layerplan.reports.study.execution import RunOutput, RunRequest, RunSummary, execute, this_release

CONNECT_SECONDS = 10
"""The timeout for connecting to the Dask scheduler."""
MOST_IN_FLIGHT = 256
"""How many runs the scheduler holds at once.

A larger value keeps a larger cluster busy, and takes more of its memory.
"""
_ONE_AT_A_TIME = threading.Lock()


def _execute_alone(request: RunRequest, release: str) -> RunOutput:
    """Do one run on a Dask worker. Its threads take turns, so that each run has all its cores."""
    if release != this_release():
        raise RuntimeError(f"a worker has layerplan {this_release()}, and this machine {release}")
    with _ONE_AT_A_TIME:
        return execute(request)


def execute_on_cluster(requests: dict[str, RunRequest], address: str) -> Iterator[tuple[str, RunOutput]]:
    """Yield each run's key and output as it finishes. Dask gives the runs of a worker that dies to another."""
    require_extra("cluster", "distributed", "--cluster")
    import distributed

    try:
        client: Any = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--cluster {address}: no Dask scheduler answers there ({error})") from None
    with client:
        if not client.nthreads():  # Dask holds the runs until a worker joins, as it may on a cluster that scales
            print(f"layerplan: {address} has no worker yet; waiting for one...", file=sys.stderr)
        waiting = iter(requests)
        keys = {}
        arrivals: Any = distributed.as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for key in itertools.islice(waiting, count):
                future = client.submit(_execute_alone, requests[key], this_release(), pure=False)
                keys[future.key] = key
                arrivals.add(future)

        submit(MOST_IN_FLIGHT)
        for future in arrivals:
            try:
                finished = future.result()
            except distributed.KilledWorker:
                finished = RunOutput(RunSummary("error", 0.0, reason="Every worker that ran it died."))
            except Exception as error:  # the cluster's fault and not the solver's, so the run is still to do
                raise InputError(f"--cluster {address}: {type(error).__name__}: {error}; run again to resume") from None
            yield keys.pop(future.key), finished
            submit(1)
