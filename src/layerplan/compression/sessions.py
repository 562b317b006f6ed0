"""Running ONNX files in single-threaded ONNX Runtime, and measuring their latency there."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layerplan.runtime.onnx_runtime import open_session

Floats = NDArray[np.float32]
LEAST_ROUNDS = 5
"""The fewest turns that each model gets, however short the time. A larger value is steadier, and slower."""
BURST = 3
"""How many times in a row a model is run. The first run finds the caches full of another model's data."""
QUANTILE = 0.1
"""The quantile of the runs' times that counts as the latency.

A smaller value ignores more noise, but rests on fewer runs.
"""


class OnnxSession:
    """An ONNX model loaded on one thread. Calling it with input arrays returns the output arrays."""

    def __init__(self, model: Path | bytes) -> None:
        content, folder = (model, Path()) if isinstance(model, bytes) else (model.read_bytes(), model.parent)
        self._session = open_session(content, folder, threads=1)
        self._names = [each.name for each in self._session.get_inputs()]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, *inputs: NDArray[Any]) -> list[Floats]:
        return list(self._session.run(None, dict(zip(self._names, inputs, strict=True))))


def latencies(sessions: Sequence[OnnxSession], inputs: Sequence[NDArray[Any]], seconds: float) -> list[float]:
    """Measure each model's latency in milliseconds, for about `seconds` in all.

    The models take turns, so that noise hits all alike. Noise only adds time, so a low quantile counts.
    """
    times: list[list[float]] = [[] for _ in sessions]
    end = time.perf_counter() + seconds
    rounds = 0
    while rounds < LEAST_ROUNDS or time.perf_counter() < end:
        rounds += 1
        for session, taken in zip(sessions, times, strict=True):
            for _ in range(BURST):
                start = time.perf_counter()
                session(*inputs)
                taken.append(time.perf_counter() - start)
    return [1000 * float(np.quantile(taken, QUANTILE)) for taken in times]
