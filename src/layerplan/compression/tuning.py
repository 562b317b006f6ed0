"""The schedule of one training or fine-tuning: how long it lasts, and its learning rate along the way."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

Batch = TypeVar("Batch", covariant=True)
WARM_UP = 0.05
"""The fraction of the training over which the learning rate rises. A larger value is gentler at the start."""


class Loader(Iterable[Batch], Protocol):
    """Batches that can be counted and iterated over repeatedly, such as a PyTorch `DataLoader`."""

    def __len__(self) -> int: ...


@dataclass
class Tuning:
    """One training or fine-tuning, which ends after `epochs` or `seconds`, whichever is first.

    Either may be infinite.
    """

    epochs: float
    seconds: float = math.inf
    rate: float = 1.0
    """The peak learning rate, as a fraction of the one that the model was first trained with."""
    done: float = 0.0
    """The fraction of the training that is over.

    A resumed run starts above zero, and `seconds` is then for the rest.
    """
    now: Callable[[], float] = time.monotonic
    """The clock by which `seconds` is measured."""
    after_step: Callable[[], None] = lambda: None
    """A function that is called after each batch."""

    def over(self, loader: Loader[Batch]) -> Iterator[tuple[Batch, float]]:
        """Yield the loader's batches, epoch after epoch until the end, each with the factor for its learning rate."""
        done_at_start = self.done
        start = self.now()
        steps = 0
        while self.done < 1 and self.seconds > 0 and len(loader):
            for batch in loader:
                began = self.now()
                yield batch, self.rate * warm_cosine(self.done)
                steps += 1
                ended = self.now()
                by_count = done_at_start + steps / (self.epochs * len(loader))
                by_time = done_at_start + (1 - done_at_start) * (ended - start) / self.seconds
                # The next batch is expected to take as long as this one did.
                time_for_another = (ended - start) + (ended - began) < self.seconds
                self.done = max(by_count, by_time)
                if self.done > 1 - 1e-9 or not time_for_another:
                    self.done = 1.0
                self.after_step()
                if self.done == 1:
                    return
        self.done = 1.0


def warm_cosine(done: float) -> float:
    """The learning rate's factor once the fraction `done` is over: a linear rise from 0.1, times a cosine decay."""
    return min(1.0, 0.1 + done / WARM_UP) * (1 + math.cos(math.pi * done)) / 2
