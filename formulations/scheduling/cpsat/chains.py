"""The CP-SAT model's constraints for chains: which job of its producer each reader uses, and how old the data gets.

Jobs are numbered without end, and job n runs n periods after job 0. The starts of a reader and the ends of its producer
differ by multiples of the gcd of their periods. So one integer for each link, the *steps* of that gcd from the
producer's end to the reader's start, decides what every job reads. The rest is arithmetic on small whole numbers.

A chain is a path of tasks. Along it, each *reader* uses the latest output of its *producer*, or runs `after` it.
"""

import itertools
import math
from collections import defaultdict
from typing import Any, NamedTuple

from layerplan.formulations.scheduling.cpsat.core import CoreVariables
from layerplan.instances.scheduling.arrays import layers_of, predecessors_of, stages_of, task_periods
from layerplan.instances.scheduling.chain_rows import least_work


class Bounded(NamedTuple):
    """A number or an expression, with its least and its largest value."""

    value: Any
    least: int
    most: int


class Link(NamedTuple):
    """A producer and its reader, with the reader's start = the producer's end + steps × gcd + rest."""

    steps: Bounded
    rest: Any
    gcd: int
    producer_steps: int
    """The producer's period, in steps."""
    reader_steps: int
    """The reader's period, in steps."""


class ChainAges:
    """Adds each chain's age to the model, within its limits. In a strictly periodic schedule, a task is one job."""

    def __init__(self, core: CoreVariables) -> None:
        self.core = core
        self.arrays = core.arrays
        self.model = core.model
        self._periods: list[int] = task_periods(core.arrays).tolist()
        self._links: dict[tuple[int, int], Link] = {}
        self.ages = [self._add_age(chain) for chain in range(core.arrays.chains.num_chains)]

    def _link(self, producer: int, reader: int, reads: bool) -> Link:
        """Return the link between two tasks, which all chains share. Across `after`, it has no steps."""
        if (producer, reader) not in self._links:
            arrays = self.arrays
            gcd = math.gcd(self._periods[producer], self._periods[reader])
            longest = int(arrays.due[reader] - arrays.release[producer])
            if reads:
                steps = self._new(int(arrays.release[reader] - arrays.due[producer]) // gcd, longest // gcd)
            else:
                steps = Bounded(0, 0, 0)
            rest = self.model.new_int_var(0, gcd - 1 if reads else max(0, longest), "")
            self.model.add(self.core.job_start[reader] == self.core.job_end[producer] + gcd * steps.value + rest)
            producer_steps = self._periods[producer] // gcd
            reader_steps = self._periods[reader] // gcd
            self._links[producer, reader] = Link(steps, rest, gcd, producer_steps, reader_steps)
        return self._links[producer, reader]

    def _add_age(self, chain: int) -> Any:
        """Add the chain's age. The reaction is always the age plus the last task's period, so both limits apply."""
        core = self.core
        chains = self.arrays.chains
        stages = stages_of(chains, chain)
        tasks: list[int] = chains.task[stages].tolist()
        pairs = zip(itertools.pairwise(tasks), chains.reads[stages[1:]].tolist(), strict=True)
        links = [self._link(producer, reader, reads) for (producer, reader), reads in pairs]
        shift = self._add_shift(tasks, links, int(chains.cycle[chain]))
        first = tasks[0]
        last = tasks[-1]
        age = self._new(0, max(0, int(self.arrays.due[last] - self.arrays.release[first]) + shift.most))
        self.model.add(age.value == core.job_end[last] - core.release[first] + shift.value)
        limit = min(int(chains.max_age[chain]), int(chains.max_reaction[chain]) - self._periods[last])
        self.model.add(age.value <= min(limit, age.most))

        # The same age as a sum of parts that cannot be negative. This bounds it before any steps are chosen.
        least_age = int(chains.least_age[chain])
        forced_wait = least_age - least_work(self.arrays, chain)
        wait = self._new(forced_wait, max(forced_wait, age.most))
        self.model.add(wait.value == shift.value + sum(link.gcd * link.steps.value for link in links))
        spans = [
            self._span(first, core.release[first]),
            *(self._span(task, core.job_start[task]) for task in tasks[1:]),
        ]
        self.model.add(age.value == sum(spans) + sum(link.rest for link in links) + wait.value)
        self.model.add(age.value >= least_age)
        return age.value

    def _span(self, task: int, since: Any) -> Any:
        """A variable for the time from `since` to the task's end, which is at least the length of its critical path.

        Precedence implies this bound only once the start is known. Stated outright, it lets a limit rule out slow
        options (a layer's devices).
        """
        core = self.core
        path, least = self._critical_path(task)
        span = self.model.new_int_var(0, int(self.arrays.deadline[task]), "")
        self.model.add(span == core.job_end[task] - since)
        self.model.add(span >= least)
        delays = [core.delay[edge] for edge in itertools.pairwise(path)]
        self.model.add(span >= sum(core.length[layer] for layer in path) + sum(delays))
        return span

    def _critical_path(self, task: int) -> tuple[list[int], int]:
        """Return the layers on the task's longest path, judged by their quickest options, and its least time."""
        core = self.core
        layers = layers_of(self.arrays, task)
        until_end = {}  # by layer: the least time from its start to the task's end
        successors = defaultdict(list)
        for layer in layers:
            times = [core.duration[option] + int(self.arrays.tail[option]) for option in core.options[layer]]
            until_end[layer] = min(times, default=0)
            for predecessor in predecessors_of(self.arrays, layer).tolist():
                successors[predecessor].append(layer)
        path = [max(layers, key=until_end.__getitem__)]
        while successors[path[-1]]:
            path.append(max(successors[path[-1]], key=until_end.__getitem__))
        return path, until_end[path[0]]

    def _add_shift(self, tasks: list[int], links: list[Link], cycle: int) -> Bounded:
        """Add the shift: the whole periods' part of the age, which is the largest n × last period − m × first period.

        Here job n of the last task outputs data from job m of the first. Only the slowest task's jobs are followed.
        Each is traced back to its `origin` m. Its next job is traced on to the first `output` that uses it, and n is
        the output before that.
        """
        periods = [self._periods[task] for task in tasks]
        slowest = periods.index(max(periods))
        shifts = []
        for number in range(cycle // periods[slowest]):
            origin = Bounded(number, number, number)
            for link in reversed(links[:slowest]):
                origin = self._number_read(link, origin)
            output = Bounded(number + 1, number + 1, number + 1)
            for link in links[slowest:]:
                output = self._first_to_read(link, output)
            shifts.append(_sum((periods[-1], output), (-periods[0], origin), constant=-periods[-1]))
        shift = self._new(max(each.least for each in shifts), max(each.most for each in shifts))
        self.model.add_max_equality(shift.value, [each.value for each in shifts])
        return shift

    def _number_read(self, link: Link, number: Bounded) -> Bounded:
        """The number of the producer's job that the reader's job with this number uses."""
        return self._quotient(_sum((link.reader_steps, number), (1, link.steps)), link.producer_steps)

    def _first_to_read(self, link: Link, number: Bounded) -> Bounded:
        """The number of the reader's first job that uses the producer's job with this number, or a later one."""
        rounded_up = _sum((link.producer_steps, number), (-1, link.steps), constant=link.reader_steps - 1)
        return self._quotient(rounded_up, link.reader_steps)

    def _quotient(self, dividend: Bounded, divisor: int) -> Bounded:
        """Divide, rounding down. CP-SAT's own division rounds towards zero."""
        if divisor == 1:
            return dividend
        quotient = self._new(dividend.least // divisor, dividend.most // divisor)
        self.model.add_linear_constraint(dividend.value - divisor * quotient.value, 0, divisor - 1)
        return quotient

    def _new(self, least: int, most: int) -> Bounded:
        """A new integer variable with these bounds."""
        return Bounded(self.model.new_int_var(least, most, ""), least, most)


def _sum(*terms: tuple[int, Bounded], constant: int = 0) -> Bounded:
    """The sum of factor × term, and a constant."""
    return Bounded(
        constant + sum(factor * term.value for factor, term in terms),
        constant + sum(min(factor * term.least, factor * term.most) for factor, term in terms),
        constant + sum(max(factor * term.least, factor * term.most) for factor, term in terms),
    )
