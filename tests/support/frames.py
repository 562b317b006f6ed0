"""Frames, followed through a dispatcher that knows only a workload's document and its exported CSV table.

It imports nothing of layerplan. The dispatcher obeys the table's columns as docs/dispatch.md describes them. Each job
of a chain's first task is tagged with its release, and each later job takes the tag of the job whose output it finds.
"""

import csv
import graphlib
import itertools
import math
from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple

TOLERANCE = 1e-6
"""One nanosecond, in the milliseconds that the documents use."""


class Run(NamedTuple):
    """One launch of a row. `job` counts from the start of the run."""

    task: str
    job: int
    device: str
    start: float
    end: float
    planned_start: float


class Dispatcher:
    """A table, ready to be run for enough hyperperiods to fill every chain. Layers are named l0, l1 and so on."""

    def __init__(self, workload, table, ignoring=None, more_cycles=0):
        """With `ignoring`, the dispatcher overlooks that column. `more_cycles` makes its runs longer."""
        with table.open() as file:
            self.rows = [row | {ignoring: ""} for row in csv.DictReader(file)]
        self.chains = workload.get("chains", [])
        self.tasks = {task["name"]: task for task in workload["tasks"]}
        periods = {
            name: Fraction(1000, task["rate"]) if "rate" in task else Fraction(task["period"])
            for name, task in self.tasks.items()
        }
        common = math.lcm(*(period.denominator for period in periods.values()))
        cycle = Fraction(math.lcm(*(int(period * common) for period in periods.values())), common)
        self.cycle = float(cycle)
        self.jobs_in_cycle = {name: int(cycle / period) for name, period in periods.items()}
        self.pool_of = {}
        self.hardware = {}
        for device in (each for each in workload["devices"] if isinstance(each, dict)):
            self.pool_of |= {f"{device['name']}{number}": device["name"] for number in range(device.get("count", 0))}
            self.hardware[device["name"]] = device.get("occupies")

        hops = {name: float(periods[name]) + task.get("deadline", periods[name]) for name, task in self.tasks.items()}
        longest = max((sum(hops[name] for name in chain["path"]) for chain in self.chains), default=0)
        latest_release = max(float(row["release"]) for row in self.rows)
        self.cycles = 3 + more_cycles + math.ceil((longest + latest_release) / self.cycle)
        self.waits = self._waits()
        graph = {turn: [other for other, _ in waits] for turn, waits in self.waits.items()}
        self.order = list(graphlib.TopologicalSorter(graph).static_order())  # a deadlock raises CycleError

    def _waits(self):
        """For each turn, which is a row and a hyperperiod, the turns that it waits for, each with a delay."""
        steady = []
        last_on = {row["device"]: (number, 1) for number, row in enumerate(self.rows)}
        for number, row in enumerate(self.rows):
            own = []
            if row["device"]:
                own.append((*last_on[row["device"]], 0))
                last_on[row["device"]] = number, 0
            for other in map(int, row["waits_for"].split()):
                back = int(row["lap"]) - int(self.rows[other]["lap"])
                own.append((other, back, self._transfer(self.rows[other], row)))
            for entry in f"{row.get('reads_from', '')} {row.get('freed_by', '')}".split():
                own.append((*map(int, entry.split(":")), 0))
            assert all(back >= 0 for _, back, _ in own)
            steady.append(own)
        return {
            (number, now): [((other, now - back), delay) for other, back, delay in own if back <= now]
            for number, own in enumerate(steady)
            for now in range(self.cycles)
        }

    def _transfer(self, source, row):
        """The delay between the end of one row and the start of another that uses its output."""
        origin, device = (each["device"] or each["placed_on"] for each in (source, row))
        if source["task"] != row["task"] or origin == device:
            return 0
        delays = [0]
        for index in _layers_of(row):
            layer = self.tasks[row["task"]]["layers"][index]
            if any(int(name[1:]) in _layers_of(source) for name in layer.get("after", [f"l{index - 1}"])):
                delay = self._entry(layer.get("transfer", {}), device)
                delays.append(self._entry(delay, origin) if isinstance(delay, dict) else delay)
        return max(delays)

    def _entry(self, by_device, device):
        return by_device.get(device, by_device.get(self.pool_of.get(device), 0))

    def run(self, *, early, share=lambda: 1):
        """Run the table, and return the launches.

        A row starts once its waits allow, and not before its time in the table or, if `early`, its job's release. It
        takes `share()` of its time in the table.
        """
        ends = {}
        runs = []
        for number, now in self.order:
            row = self.rows[number]
            waits = self.waits[number, now]
            released = now - int(row["lap"])
            if released < 0:  # the row is skipped, in its turn
                ends[number, now] = max((ends[turn] for turn, _ in waits), default=0)
                continue
            planned = float(row["start"]) + now * self.cycle
            earliest = float(row["release"]) + released * self.cycle if early else planned
            start = max([earliest, *(ends[turn] + delay for turn, delay in waits)])
            ends[number, now] = start + share() * (float(row["end"]) - float(row["start"]))
            job = released * self.jobs_in_cycle[row["task"]] + int(row["job"])
            runs.append(Run(row["task"], job, row["device"], start, ends[number, now], planned))
        return runs

    def overlaps(self, runs):
        """The pairs of launches that use one piece of hardware at the same time."""
        users = defaultdict(list)
        for run in sorted((run for run in runs if run.device), key=lambda run: run.start):
            for hardware in self.hardware.get(self.pool_of.get(run.device, run.device)) or [run.device]:
                users[hardware].append(run)
        pairs = (pair for own in users.values() for pair in itertools.pairwise(own))
        return [(first, second) for first, second in pairs if second.start < first.end - TOLERANCE]

    def latencies(self, runs):
        """The largest age and the largest reaction that any frame had, by chain."""
        spans = self._job_spans(runs)
        releases = {(row["task"], int(row["job"])): float(row["release"]) for row in self.rows}
        found = {}
        for chain in self.chains:
            first, last = chain["path"][0], chain["path"][-1]
            tags = {}
            for job in spans[first]:
                released, number = divmod(job, self.jobs_in_cycle[first])
                tags[job] = releases[first, number] + released * self.cycle
            for producer, reader in itertools.pairwise(chain["path"]):
                sources = self._sources(spans, producer, reader)
                tags = {job: tags[source] for job, source in sources.items() if source in tags}
            assert len(tags) > self.jobs_in_cycle[last], "too few frames came through"
            ends = {job: end for job, (_, end) in spans[last].items()}
            found[chain["name"]] = (
                max(ends[job] - tag for job, tag in tags.items()),
                max(ends[job + 1] - tag for job, tag in tags.items() if job + 1 in ends),
            )
        return found

    def _job_spans(self, runs):
        """The start and the end of each job whose rows have all run, by task and job."""
        by_job = defaultdict(list)
        for run in runs:
            by_job[run.task, run.job].append(run)
        rows = defaultdict(int)
        for row in self.rows:
            rows[row["task"], int(row["job"])] += 1
        spans = defaultdict(dict)
        for (task, job), own in by_job.items():
            if len(own) == rows[task, job % self.jobs_in_cycle[task]]:
                spans[task][job] = min(run.start for run in own), max(run.end for run in own)
        return spans

    def _sources(self, spans, producer, reader):
        """For each job of the reader, the job of the producer whose output it finds, or None."""
        if producer in self.tasks[reader].get("after", []):
            return {job: job for job in spans[reader]}
        return {
            job: max((other for other, (_, end) in spans[producer].items() if end <= start + TOLERANCE), default=None)
            for job, (start, _) in spans[reader].items()
        }


def _layers_of(row):
    return range(int(row["first_layer"][1:]), int(row["last_layer"][1:]) + 1)
