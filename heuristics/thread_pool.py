"""A thread pool that runs a fixed list of work items on any number of workers.

A search splits its work into the same items whatever the number of workers, so its answer does not depend on that.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


class ThreadPool(ThreadPoolExecutor):
    """A pool for kernels that release the GIL. The calling thread counts as one of the `workers`."""

    def __init__(self, workers: int) -> None:
        super().__init__(max(1, workers - 1), thread_name_prefix="layerplan")

    def share(self, work: Callable[[Item], None], items: Iterable[Item], workers: int) -> None:
        """Call `work` on every item, on at most `workers` threads including this one, and wait for all of them."""

        def drain(queue: Iterator[Item]) -> None:
            for item in queue:
                work(item)

        todo = list(items)
        queue = iter(todo)  # all threads take their items from this one iterator
        futures = [self.submit(drain, queue) for _ in range(min(workers, len(todo)) - 1)]
        drain(queue)
        for future in futures:
            future.result()
