"""Progress displays on standard error, and Ctrl-C as a request for the best answer so far.

Without a terminal nothing is drawn. Each display tests for one before it imports Rich, since Rich's own `disable=`
would make every scripted command wait for that import.
"""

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
    """Show a solve's time, objective and bound. Yields the callback that updates them, or None without a terminal."""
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
def spinner(what: str) -> Iterator[None]:
    """Show a spinner beside the text `what`, for work whose length is not known."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console

    with Console(stderr=True).status(what):
        yield


@contextmanager
def count_bar(what: str) -> Iterator[Callable[[int, int], None]]:
    """Show a bar that counts `what`. Yields a function to call with the number done and the total."""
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
def share_bar(what: str) -> Iterator[Callable[[float], None]]:
    """Show a bar for `what`. Yields a function to call with the fraction that is done, from 0 to 1.

    The bar is drawn only when it moves, since a thread that redraws it would disturb what is being timed.
    """
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress as Display

    with Display(console=Console(stderr=True), auto_refresh=False, transient=True) as display:
        bar = display.add_task(what, total=1)
        yield lambda share: display.update(bar, completed=share, refresh=True)


@dataclass
class SolveMonitor:
    """Follows a solve's progress, to decide whether Ctrl-C should ask for its best answer or end the command."""

    progress: "Progress | None"
    cancel: Event = field(default_factory=Event)
    solving: bool = False
    """Whether the solver has reported an objective or a bound yet."""

    def on_progress(self, objective: float | None, bound: float | None) -> None:
        """Note that the solver is at work, and pass its figures on to the display."""
        self.solving = True
        if self.progress:
            self.progress(objective, bound)

    def on_ctrl_c(self, *_: object) -> None:
        """Cancel the solve on the first Ctrl-C, and interrupt the command on the second."""
        # Before the first sign of a solver, as while compiling, there is no answer to wait for.
        if self.cancel.is_set() or not self.solving:
            raise KeyboardInterrupt
        self.cancel.set()


@contextmanager
def cancelled_by_ctrl_c(progress: "Progress | None") -> Iterator[SolveMonitor]:
    """Handle Ctrl-C within the block. Yields the monitor, whose `cancel` and `on_progress` go to `solve`."""
    monitor = SolveMonitor(progress)
    former = signal.signal(signal.SIGINT, monitor.on_ctrl_c)
    try:
        yield monitor
    finally:
        signal.signal(signal.SIGINT, former)
