"""The discrete-event kernel of the run-time policies, in which a free device takes the most urgent run in its queue.

There are three kinds of event: a task's release, the arrival of a run's last input, and a run's end. All events of one
instant are handled before any device chooses: the releases in the order of the tasks, and then the others in the order
in which they were planned.

A *step* is what a device runs without interruption, and a *run* is one step of one job. A step keeps one or more pieces
of *hardware* busy, and devices that share hardware share a queue. Each task has a ring of *slots* for its jobs in
flight. A *follower* runs `after` its *leaders*, and tasks that are so tied form a *group*. A *link* is one task's place
on one chain from a sensor to an output, and a job's *origin* there is the release of the sensor data that it works on.
"""

import math

from layerplan.core.jit.decorators import entry_point, inlined
from layerplan.core.vectors import Floats, Ints
from layerplan.simulation.event_heap import push, remove_first
from layerplan.simulation.noise import noisy_time
from layerplan.simulation.online_model import Job, Model, Queue, Step, Task
from layerplan.simulation.recording import NONE, Records, origin_of, record_end, record_unfinished, set_origin

EDF, PRIORITY, FIFO = range(3)
"""The rules for what is most urgent: the earliest deadline, the shortest relative deadline, the earliest release."""
RELEASE, ARRIVAL, END = range(3)
"""The kinds of event. An event holds its kind in its two lowest bits, and above them the number of a task or a run."""
MOST_INSTANTS = 1_000_000
"""After how many instants `advance` returns even if few had a run, as when nearly all jobs are dropped."""
SIMULTANEOUS = 0.01
"""The share of the records' resolution within which events are of one instant. It covers their rounding."""


@inlined
def _add_event(model: Model, time: float, kind: int, subject: int) -> None:
    """Plan an event. A release gets a negative order, so that it comes before the other events of its time."""
    simulation = model.simulation[0]
    order = subject - len(model.tasks) if kind == RELEASE else simulation.events_added
    push(model.events, simulation.events, time, order, subject << 2 | kind)
    simulation.events += 1
    simulation.events_added += 1


@inlined
def _release_of(task: Task, number: int) -> float:
    """Return the release of the task's job with this number."""
    return task.first_release + number * task.gap_numerator / task.gap_denominator


@inlined
def _mark_changed(model: Model, queue_number: int) -> None:
    """Note that a queue has to choose again at the end of this instant."""
    queue = model.queues[queue_number]
    if not queue.is_changed:
        queue.is_changed = True
        simulation = model.simulation[0]
        model.changed[simulation.changed_queues] = queue_number
        simulation.changed_queues += 1


@inlined
def _enqueue(model: Model, queue_number: int, run_number: int) -> None:
    """Put a run into a queue, behind all whose rank is no greater."""
    queue = model.queues[queue_number]
    run = model.runs[run_number]
    before = NONE
    after = queue.head
    # The queue is a linked list. Start the walk at the run that was added last, if the new one belongs behind it.
    if queue.newest != NONE and model.runs[queue.newest].rank <= run.rank:
        before = queue.newest
        after = model.runs[before].behind
    queue.newest = run_number
    while after != NONE and model.runs[after].rank <= run.rank:
        before = after
        after = model.runs[after].behind
    run.behind = after
    if before == NONE:
        queue.head = run_number
    else:
        model.runs[before].behind = run_number
    _mark_changed(model, queue_number)


@inlined
def _admit(model: Model, releasing: Task) -> None:
    """Give the next jobs of a task's group their slots, unless an earlier job still holds one of those."""
    group = model.groups[releasing.group]
    group.admitted += 1
    for place in range(group.first_member, group.end_member):
        if model.jobs[model.tasks[model.members[place]].first_job + releasing.next_slot].steps_left:
            return
    for place in range(group.first_member, group.end_member):
        task = model.tasks[model.members[place]]
        job = model.jobs[task.first_job + releasing.next_slot]
        job.number = releasing.released
        job.release = _release_of(task, job.number)
        job.blockers = 1 + task.leaders
        job.steps_left = task.steps
        job.has_started = False


@inlined
def _unblock(model: Model, records: Records, job: Job, now: float) -> None:
    """Count a job's release or a leader's end. After the last of these, the steps that need no input are ready."""
    job.blockers -= 1
    if job.blockers:
        return
    task = model.tasks[job.task]
    rule = model.simulation[0].rule
    urgency = (0.0 if rule == PRIORITY else job.release) + (0.0 if rule == FIFO else task.deadline)
    job.urgency = math.floor(urgency / records.resolution + 0.5)  # whole units, so that equals stay tied
    for position in range(task.steps):
        run = model.runs[job.first_run + position]
        step = model.steps[task.first_step + position]
        run.step = task.first_step + position
        run.inputs_left = step.inputs
        run.ready_at = now
        run.rank = job.urgency
        if not step.inputs and step.device == NONE:
            _add_event(model, now, ARRIVAL, job.first_run + position)
        elif not step.inputs:
            _enqueue(model, step.queue, job.first_run + position)


@inlined
def _release(model: Model, records: Records, task_number: int, now: float) -> None:
    """Release a task's next job, and plan the release after it."""
    task = model.tasks[task_number]
    # The first task of a group to release job n decides for the whole group. A job that got no slot is dropped.
    if task.released == model.groups[task.group].admitted:
        _admit(model, task)
    job = model.jobs[task.first_job + task.next_slot]
    if job.number == task.released:
        _unblock(model, records, job, now)
    elif now + records.resolution < model.simulation[0].until:  # a job of the last instant is past the simulated time
        record_unfinished(records, task_number, True)
    task.released += 1
    task.next_slot = 0 if task.next_slot + 1 == task.ring else task.next_slot + 1
    _add_event(model, _release_of(task, task.released), RELEASE, task_number)


@inlined
def _take_inputs(records: Records, job: Job) -> None:
    """Give a starting job its data: from its leader's job of the same number, or else the latest output read."""
    series = records.series[job.task]
    for link_number in range(series.first_link, series.end_link):
        link = records.links[link_number]
        if link.previous == NONE:
            origin = job.release
        elif link.is_after:
            origin = origin_of(records, records.links[link.previous], job.slot)
        else:
            origin = records.links[link.previous].output_origin
        set_origin(records, link, job.slot, origin)


@inlined
def _start(model: Model, records: Records, run_number: int, now: float, factors: Floats) -> None:
    """Start a run, and plan its end."""
    simulation = model.simulation[0]
    run = model.runs[run_number]
    job = model.jobs[run.job]
    step = model.steps[run.step]
    if not job.has_started:
        job.has_started = True
        _take_inputs(records, job)
    time = noisy_time(model.layer_time, step.first_layer, step.layers, factors, records.totals[0].runs)
    records.totals[0].runs += step.layers
    _add_event(model, now + simulation.factor * time, END, run_number)


@inlined
def _end_job(model: Model, records: Records, job: Job, now: float) -> None:
    """Record a job, publish its output, and tell its followers."""
    task = model.tasks[job.task]
    record_end(records, job.task, job.slot, now - job.release, now)
    if job.number > task.newest_ended:
        task.newest_ended = job.number
        series = records.series[job.task]
        for link_number in range(series.first_link, series.end_link):
            link = records.links[link_number]
            link.output_origin = origin_of(records, link, job.slot)
    for place in range(task.first_follower, task.end_follower):
        _unblock(model, records, model.jobs[model.tasks[model.followers[place]].first_job + job.slot], now)


@inlined
def _set_busy(model: Model, queue: Queue, step: Step, is_busy: bool) -> None:
    """Take or free a step's hardware."""
    pieces = step.end_hardware - step.first_hardware
    queue.idle_hardware += -pieces if is_busy else pieces
    if queue.hardware > 1:
        for place in range(step.first_hardware, step.end_hardware):
            model.hardware[model.occupied[place]].is_busy = is_busy


@inlined
def _end(model: Model, records: Records, run_number: int, now: float) -> None:
    """Free a run's hardware, and send its output to the steps that wait for it."""
    simulation = model.simulation[0]
    run = model.runs[run_number]
    job = model.jobs[run.job]
    step = model.steps[run.step]
    if step.device != NONE:
        _set_busy(model, model.queues[step.queue], step, False)
        _mark_changed(model, step.queue)
    # Under FIFO a network keeps its device for as long as it can go on there, also across a step that takes no time.
    # A rank of -inf marks such a run, and puts it at the head of its queue.
    keeps_device = simulation.rule == FIFO and (step.device != NONE or run.rank == -math.inf)
    for place in range(step.first_output, step.end_output):
        output = model.outputs[place]
        waiting = model.runs[run_number + output.ahead]
        waiting.ready_at = max(waiting.ready_at, now + simulation.factor * output.delay)
        waiting.inputs_left -= 1
        if waiting.inputs_left:
            continue
        device = model.steps[waiting.step].device
        goes_on = waiting.ready_at == now and (device == step.device or device == NONE or step.device == NONE)
        if goes_on and keeps_device:
            waiting.rank = -math.inf
        if goes_on and device != NONE:
            _enqueue(model, model.steps[waiting.step].queue, run_number + output.ahead)
        else:
            _add_event(model, waiting.ready_at, ARRIVAL, run_number + output.ahead)
    job.steps_left -= 1
    if not job.steps_left:
        _end_job(model, records, job, now)


@inlined
def _claim(model: Model, step: Step) -> int:
    """Claim as much of a step's hardware as is idle and unclaimed in this choice. Return how many pieces that is."""
    choice = model.simulation[0].choices
    claimed = 0
    for place in range(step.first_hardware, step.end_hardware):
        hardware = model.hardware[model.occupied[place]]
        if not hardware.is_busy and hardware.claimed_in != choice:
            hardware.claimed_in = choice
            claimed += 1
    return claimed


@inlined
def _choose(model: Model, records: Records, queue: Queue, now: float, factors: Floats) -> None:
    """Start a queue's most urgent runs. A run that lacks some of its hardware keeps the rest from later runs."""
    model.simulation[0].choices += 1
    unclaimed = queue.idle_hardware
    before = NONE
    run_number = queue.head
    while run_number != NONE and unclaimed:
        run = model.runs[run_number]
        step = model.steps[run.step]
        claimed = _claim(model, step) if queue.hardware > 1 else 1
        unclaimed -= claimed
        if claimed == step.end_hardware - step.first_hardware:
            if before == NONE:
                queue.head = run.behind
            else:
                model.runs[before].behind = run.behind
            if queue.newest == run_number:
                queue.newest = NONE
            _set_busy(model, queue, step, True)
            _start(model, records, run_number, now, factors)
        else:
            before = run_number
        run_number = run.behind


@inlined
def _count_overdue(model: Model, records: Records) -> None:
    """Count the jobs that are unfinished at the end, and already late."""
    for number in range(len(model.jobs)):
        job = model.jobs[number]
        due = job.release + model.tasks[job.task].deadline
        if job.steps_left and due + records.resolution < model.simulation[0].until:
            record_unfinished(records, job.task, False)


@entry_point
def reset(model: Model, placement: Ints, first_release: Floats) -> None:
    """Make the board idle, give each task its placement (its devices), and plan its first release."""
    for number in range(len(model.hardware)):
        model.hardware[number].is_busy = False
        model.hardware[number].claimed_in = NONE
    for number in range(len(model.queues)):
        model.queues[number].idle_hardware = model.queues[number].hardware
        model.queues[number].head = NONE
        model.queues[number].newest = NONE
    for number in range(len(model.groups)):
        model.groups[number].admitted = 0
    for number in range(len(model.jobs)):
        model.jobs[number].number = NONE
        model.jobs[number].steps_left = 0
    for number in range(len(model.tasks)):
        task = model.tasks[number]
        task.first_step = model.first_step[placement[number]]
        task.steps = model.first_step[placement[number] + 1] - task.first_step
        task.first_release = first_release[number]
        task.released = 0
        task.next_slot = 0
        task.newest_ended = NONE
        _add_event(model, task.first_release, RELEASE, number)


@entry_point
def advance(model: Model, records: Records, runs: int, factors: Floats) -> bool:
    """Simulate about so many layer runs, with a batch of noise `factors`. Return whether the simulation is over."""
    simulation = model.simulation[0]
    first = model.events[0]  # a reference to the heap's top, so always the earliest event
    last_run = records.totals[0].runs + runs
    for _ in range(MOST_INSTANTS):
        now = first.time
        if now > simulation.until:
            _count_overdue(model, records)
            return True
        instant_ends = now + SIMULTANEOUS * records.resolution
        while first.time <= instant_ends:
            now = first.time
            kind = first.what & 3
            subject = first.what >> 2
            simulation.events -= 1
            remove_first(model.events, simulation.events)
            if kind == END:
                _end(model, records, subject, now)
            elif kind == RELEASE:
                _release(model, records, subject, now)
            elif model.steps[model.runs[subject].step].device == NONE:
                _start(model, records, subject, now, factors)
            else:
                _enqueue(model, model.steps[model.runs[subject].step].queue, subject)
        while simulation.changed_queues:
            simulation.changed_queues -= 1
            queue = model.queues[model.changed[simulation.changed_queues]]
            queue.is_changed = False
            _choose(model, records, queue, now, factors)
        if simulation.stops_at_miss and records.totals[0].misses:
            return True
        if records.totals[0].runs >= last_run:
            break
    return False
