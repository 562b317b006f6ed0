"""Samples as a detector's input. Each is decoded before training starts, and kept while memory allows."""

from concurrent.futures import ThreadPoolExecutor

import psutil

from layerplan.compression.clock import Clock, Progress, silent
from layerplan.compression.data.images import Frame, Pixels
from layerplan.compression.data.samples import Sample
from layerplan.core.errors import InputError

MEMORY_SHARE = 0.3
CHUNK = 64


class Pictures:
    def __init__(
        self, samples: list[Sample], frame: Frame, clock: Clock | None = None, on_progress: Progress = silent
    ) -> None:
        self.samples, self.frame = samples, frame
        self._kept: list[Pixels] = []
        room = MEMORY_SHARE * psutil.virtual_memory().available / (3 * frame.width * frame.height)
        with ThreadPoolExecutor(psutil.cpu_count()) as pool:
            for first in range(0, len(samples), CHUNK):
                if clock and first and clock.left < 0:
                    raise InputError("the time ran out while reading the images; give more --minutes")
                on_progress("reading images", first / len(samples))
                decoded = list(pool.map(self._decode, samples[first : first + CHUNK]))
                if first < room:
                    self._kept += decoded

    def _decode(self, sample: Sample) -> Pixels:
        return self.frame.pixels(sample.image, sample.size)

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Pixels:
        return self._kept[index] if index < len(self._kept) else self._decode(self.samples[index])
