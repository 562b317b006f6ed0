"""The kernels of a binary heap of events. The earliest comes first, and among equals the one of the least order."""

from layerplan.core.jit.decorators import inlined
from layerplan.simulation.structs import Structs


class Event:
    """An entry of the heap. The caller keeps the heap's size, and makes it long enough."""

    time: float
    order: int
    """What breaks a tie between equal times."""
    what: int
    """The caller's code for the event. The heap only carries it."""


@inlined
def _precedes(event: Event, time: float, order: int) -> bool:
    return event.time < time or (event.time == time and event.order < order)


@inlined
def _put(event: Event, time: float, order: int, what: int) -> None:
    event.time = time
    event.order = order
    event.what = what


@inlined
def push(heap: Structs, size: int, time: float, order: int, what: int) -> None:
    """Add an event to a heap that has `size` so far."""
    place = size
    while place:
        parent = heap[(place - 1) >> 1]
        if _precedes(parent, time, order):
            break
        _put(heap[place], parent.time, parent.order, parent.what)
        place = (place - 1) >> 1
    _put(heap[place], time, order, what)


@inlined
def remove_first(heap: Structs, size: int) -> None:
    """Remove `heap[0]` from a heap that then has `size` events left."""
    last = heap[size]
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _precedes(heap[child + 1], heap[child].time, heap[child].order):
            child += 1
        earliest = heap[child]
        if not _precedes(earliest, last.time, last.order):
            break
        _put(heap[place], earliest.time, earliest.order, earliest.what)
        place = child
    _put(heap[place], last.time, last.order, last.what)
