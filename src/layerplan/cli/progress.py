"""While a solver works: progress on standard error, and Ctrl-C as a request for the best answer so far."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event
from typing import TYPE_CHECKING

from layerplan.reports.parts import shown

if TYPE_CHECKING:
    from layerplan.core.traces import Progress


@contextmanager
def showing_progress() -> Iterator["Progress | None"]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress as Display
    from rich.progress import SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), "{task.description}"
    with Display(*columns, console=Console(stderr=True), transient=True) as display:
        line = display.add_task("starting")
        yield lambda best, bound: display.update(line, description=f"best {shown(best)}, bound {shown(bound)}")


@contextmanager
def working(what: str) -> Iterator[None]:
    """A spinner, for work whose length is not known."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console

    with Console(stderr=True).status(what):
        yield


@contextmanager
def counting(what: str) -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn
    from rich.progress import Progress as Display

    columns = *Display.get_default_columns(), MofNCompleteColumn()
    with Display(*columns, console=Console(stderr=True), transient=True) as display:
        bar = display.add_task(what, total=None)
        yield lambda done, total: display.update(bar, completed=done, total=total)


@contextmanager
def filling(what: str) -> Iterator[Callable[[float], None]]:
    """A bar that is drawn only when it moves, since a thread that redraws it would disturb what is being timed."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress as Display

    with Display(console=Console(stderr=True), auto_refresh=False, transient=True) as display:
        bar = display.add_task(what, total=1)
        yield lambda share: display.update(bar, completed=share, refresh=True)


@dataclass
class Watch:
    progress: "Progress | None"
    cancel: Event = field(default_factory=Event)
    solving: bool = False

    def on_progress(self, objective: float | None, bound: float | None) -> None:
        self.solving = True
        if self.progress:
            self.progress(objective, bound)

    def on_ctrl_c(self, *_: object) -> None:
        # Before the first sign of a solver, as while compiling, there is no answer to wait for.
        if self.cancel.is_set() or not self.solving:
            raise KeyboardInterrupt
        self.cancel.set()


@contextmanager
def cancelled_by_ctrl_c(progress: "Progress | None") -> Iterator[Watch]:
    watch = Watch(progress)
    former = signal.signal(signal.SIGINT, watch.on_ctrl_c)
    try:
        yield watch
    finally:
        signal.signal(signal.SIGINT, former)
