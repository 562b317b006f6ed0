"""ONNX files in single-threaded ONNX Runtime, and how long they take there."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layerplan.runtime.onnx_runtime import open_session

Floats = NDArray[np.float32]
LEAST_ROUNDS = 5
BURST = 3
QUANTILE = 0.1


class Session:
    def __init__(self, model: Path | bytes) -> None:
        given = (model, Path()) if isinstance(model, bytes) else (model.read_bytes(), model.parent)
        self._session = open_session(*given, threads=1)
        self._names = [given.name for given in self._session.get_inputs()]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, *inputs: NDArray[Any]) -> list[Floats]:
        return list(self._session.run(None, dict(zip(self._names, inputs, strict=True))))


def latencies(sessions: Sequence[Session], inputs: Sequence[NDArray[Any]], seconds: float) -> list[float]:
    """Milliseconds for each. They take turns, so that noise hits all alike, and noise only adds: hence a low quantile.

    A turn is a short burst, as its first run finds the caches full of another model.
    """
    times: list[list[float]] = [[] for _ in sessions]
    end, rounds = time.perf_counter() + seconds, 0
    while rounds < LEAST_ROUNDS or time.perf_counter() < end:
        rounds += 1
        for session, taken in zip(sessions, times, strict=True):
            for _ in range(BURST):
                start = time.perf_counter()
                session(*inputs)
                taken.append(time.perf_counter() - start)
    return [1000 * float(np.quantile(taken, QUANTILE)) for taken in times]
