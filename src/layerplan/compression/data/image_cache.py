"""A cache of a split's images, decoded and fitted to a detector's input before training starts."""

from concurrent.futures import ThreadPoolExecutor

import psutil

from layerplan.compression.clock import Clock, Progress, silent
from layerplan.compression.data.images import Frame, Pixels
from layerplan.compression.data.samples import Sample
from layerplan.core.errors import InputError

MEMORY_SHARE = 0.3
"""The fraction of the free memory that one cache may fill. A larger value decodes fewer images again in each epoch."""
CHUNK = 64
"""The number of images decoded between two looks at the clock."""


class ImageCache:
    """The samples' pixels, by index.

    All are decoded once, to find bad files early, and kept as far as memory allows.
    """

    def __init__(
        self, samples: list[Sample], frame: Frame, clock: Clock | None = None, on_progress: Progress = silent
    ) -> None:
        self.samples = samples
        self.frame = frame
        self._kept: list[Pixels] = []
        # How many images fit, at 3 bytes for each pixel.
        capacity = MEMORY_SHARE * psutil.virtual_memory().available / (3 * frame.width * frame.height)
        with ThreadPoolExecutor(psutil.cpu_count()) as pool:
            for first in range(0, len(samples), CHUNK):
                if clock and first and clock.left < 0:
                    raise InputError("the time ran out while reading the images; give more --minutes")
                on_progress("reading images", first / len(samples))
                decoded = list(pool.map(self._decode, samples[first : first + CHUNK]))
                if first < capacity:
                    self._kept += decoded

    def _decode(self, sample: Sample) -> Pixels:
        return self.frame.pixels(sample.image, sample.size)

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Pixels:
        return self._kept[index] if index < len(self._kept) else self._decode(self.samples[index])
