"""The thread on which a task's functions run, so that one which hangs holds up no device's worker."""

import queue
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from layerplan.runtime.devices import pin


class HungFunctionError(Exception):
    """A user's function has not returned in time. `function` is its name, as in `app.py:resize`."""

    def __init__(self, function: str, message: str) -> None:
        super().__init__(message)
        self.function = function


@dataclass
class _Call:
    """One call of a function, and its outcome once `done` is set."""

    name: str
    work: Callable[[], object]
    done: threading.Event = field(default_factory=threading.Event)
    returned: object = None
    raised: list[BaseException] = field(default_factory=list)


class FunctionThread:
    """Runs one task's functions, one at a time, each on the cores that its caller gives.

    Python cannot end a thread. So after a call has hung, further calls fail at once until the hung call returns.
    """

    def __init__(self, task_name: str) -> None:
        self._calls = queue.SimpleQueue[_Call | None]()
        self._thread = threading.Thread(target=self._serve, name=f"the functions of {task_name}", daemon=True)
        self._one_at_a_time = threading.Lock()
        self._hung: _Call | None = None

    def call(self, name: str, work: Callable[[], object], cores: Iterable[int], seconds: float) -> object:
        """Return what `work` returns, or raise what it raises. Raise `HungFunctionError` after `seconds`."""
        call = _Call(name, work)
        with self._one_at_a_time:
            if self._hung and not self._hung.done.is_set():
                raise HungFunctionError(self._hung.name, "has still not returned from an earlier job")
            self._hung = None
            if self._thread.native_id is None:
                self._thread.start()
            pin(cores, self._thread.native_id or 0)
            self._calls.put(call)
            if not call.done.wait(seconds):
                self._hung = call
                raise HungFunctionError(name, f"did not return within {seconds:.3g} s")
        if call.raised:
            raise call.raised.pop()  # taken out, since its traceback leads back to the call and would form a cycle
        return call.returned

    def close(self) -> None:
        """Let the thread end once its function has returned."""
        self._calls.put(None)

    def _serve(self) -> None:
        while call := self._calls.get():
            try:
                call.returned = call.work()
            except BaseException as error:  # even SystemExit, which would silently end the thread
                call.raised.append(error)
            call.done.set()
