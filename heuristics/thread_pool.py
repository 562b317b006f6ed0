"""Workers that share out a fixed number of logical streams, so that an answer does not depend on how many there are."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


class ThreadPool(ThreadPoolExecutor):
    """Threads for kernels that release the interpreter's lock. The calling thread is one of the workers."""

    def __init__(self, workers: int) -> None:
        super().__init__(max(1, workers - 1), thread_name_prefix="layerplan")

    def share(self, work: Callable[[Item], None], items: Iterable[Item], workers: int) -> None:
        def drain(queue: Iterator[Item]) -> None:
            for item in queue:
                work(item)

        todo = list(items)
        queue = iter(todo)
        helpers = [self.submit(drain, queue) for _ in range(min(workers, len(todo)) - 1)]
        drain(queue)
        for helper in helpers:
            helper.result()
