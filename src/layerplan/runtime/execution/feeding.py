"""A thread per task, which waits for each job's release and leaders, gets its inputs, and hands it on."""

import itertools
import queue
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from layerplan.runtime.execution.duties import Family
from layerplan.runtime.execution.jobs import LiveJob
from layerplan.runtime.execution.shift import Shift, Worker

Inbox = queue.SimpleQueue[LiveJob | None]


def feeders(shift: Shift, cores: set[int], hand_on: Callable[[LiveJob], None]) -> list[Worker]:
    def feed(jobs: Iterable[LiveJob]) -> None:
        for job in jobs:
            shift.sleep_until(job.release)
            if shift.desk.now() > job.release + job.duty.patience:
                shift.desk.drop(job, "a newer frame is due")
            if shift.desk.fetch(job):
                hand_on(job)

    workers = []
    for family in shift.families:
        head, sources = family.duties[0].name, dict[str, Iterable[LiveJob]]()
        if len(family.duties) == 1:  # its own thread keeps the time, which saves waking a second one
            sources[head] = itertools.chain.from_iterable(map(dict.values, _releases(shift, family)))
        else:
            inboxes = {duty.name: Inbox() for duty in family.duties}
            sources = {name: iter(inbox.get, None) for name, inbox in inboxes.items()}
            workers.append(Worker(f"the clock of {head}", cores, partial(_deal, _releases(shift, family), inboxes)))
        workers += [Worker(f"task {name}", cores, partial(feed, jobs)) for name, jobs in sources.items()]
    return workers


def _releases(shift: Shift, family: Family) -> Iterator[dict[str, LiveJob]]:
    desk = shift.desk
    for number in itertools.count(shift.first[family]):
        arrival = None
        if family.is_sporadic:
            with desk.arrived:
                while desk.now() < shift.closes and not (arrival := desk.take_arrival(family)):
                    desk.arrived.wait()
        if not (arrival if family.is_sporadic else shift.await_release(family, number)):
            return
        yield shift.release(family, number, arrival)


def _deal(releases: Iterable[dict[str, LiveJob]], inboxes: dict[str, Inbox]) -> None:
    for jobs in releases:
        for name, job in jobs.items():
            if not job.outputs.done():
                inboxes[name].put(job)
    for inbox in inboxes.values():
        inbox.put(None)
