"""The MIP's constraints for chains: which job of its producer each reader uses, and how old that makes the data.

Jobs are *numbered* through the chain's cycle, so in a strictly periodic schedule many numbers share the variables of
one job in the arrays. A job's *nominal release* is its release before any phase that the solver chooses. A *stage* is
one task at one place on a chain. Its task is the *reader* of the stage before, which is its *producer*. A chain's cycle
is the time after which all its tasks' jobs repeat.

A binary `fresh` says that a reader starts after a given job of its producer has ended, so that it reads that job or a
later one. Nothing forces it to be 1 when it could be, since reading an earlier job only makes the age larger.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from pyomo.core import Binary, ConstraintList, VarList, quicksum, value

from layerplan.formulations.scheduling.arcs import Arc, origins
from layerplan.formulations.scheduling.core import CoreModel
from layerplan.instances.scheduling.arrays import (
    FIXED,
    NEVER,
    Placement,
    ScheduleArrays,
    ends_of,
    layers_of,
    predecessors_of,
    stages_of,
    starts_of,
    task_periods,
)


class Reading(NamedTuple):
    """The condition that the job `reader` starts at least `shift` ticks after the job `producer` ends."""

    producer: int
    reader: int
    shift: int


class Candidate(NamedTuple):
    """One of the producer's jobs that a job of the reader may use."""

    number: int
    fresh: Any
    """The binary that says that this job has ended when the reader starts, or None if it always has."""


class Staleness(NamedTuple):
    """The time from the origin of a job's data to the job's nominal release, with its bounds in ticks."""

    expression: Any
    least: int
    most: int


class Chains:
    """Adds to the MIP each chain's age and reaction, with their limits."""

    def __init__(self, core: CoreModel) -> None:
        self.core = core
        self.arrays = core.arrays
        self.model = core.model
        arrays = core.arrays
        model = core.model
        self._periods = task_periods(arrays).tolist()
        jobs = np.flatnonzero(np.isin(arrays.task, arrays.chains.task)).tolist()
        self._roots = {job: self._find_roots(job) for job in jobs}
        self._end_window = {job: self._find_end_window(job) for job in jobs}
        self._fresh: dict[Reading, Any] = {}
        self._candidates: dict[tuple[int, int], list[Candidate]] = {}
        """By stage and job number, oldest first."""
        self._staleness: dict[tuple[int, int], Staleness] = {}
        model.fresh = VarList(domain=Binary)
        model.staleness = VarList()
        model.age = VarList()
        model.reading = ConstraintList()
        model.chain = ConstraintList()
        self._ages = [self._add_chain(chain) for chain in range(arrays.chains.num_chains)]

    def weighted_ages(self) -> Any:
        """The expression for Σ weight × age."""
        return quicksum(
            weight * age for weight, age in zip(self.arrays.chains.weight.tolist(), self._ages, strict=True)
        )

    def _count(self, chain: int, stage: int) -> int:
        """How many jobs a stage's task has in the chain's cycle."""
        return int(self.arrays.chains.cycle[chain] // self._periods[self.arrays.chains.task[stage]])

    def _job(self, stage: int, number: int) -> tuple[int, int]:
        """The job in the arrays that a stage's numbered job repeats, and how many ticks later it does so."""
        task = self.arrays.chains.task[stage]
        first, end = self.arrays.first_job[task : task + 2].tolist()
        index = number % (end - first)
        return first + index, (number - index) * self._periods[task]

    def _nominal_release(self, stage: int, number: int) -> int:
        """The release of a stage's job number in ticks, before any phase that the solver chooses."""
        job, shift = self._job(stage, number)
        return int(self.arrays.release[job]) + shift

    def _end(self, job: int) -> Any:
        """The expression for a job's end, counted from its nominal release."""
        return self.core.phase(job) + self.model.response[job]

    def _find_end_window(self, job: int) -> tuple[int, int]:
        """The earliest and the latest that a job can end, in ticks."""
        windows = self.core.windows
        layers = layers_of(self.arrays, job)
        earliest = max(
            min(windows.head[option] + self.core.duration[option] for option in windows.options[layer])
            for layer in layers
        )
        return earliest, max(map(self.core.last_end, layers))

    def _find_roots(self, job: int) -> list[int]:
        """The job's layers that wait for no other layer of it. One of them starts first."""
        layers = layers_of(self.arrays, job)
        return [layer for layer in layers if predecessors_of(self.arrays, layer).max(initial=-1) < layers.start]

    def _add_chain(self, chain: int) -> Any:
        """Add the rows  age ≥ staleness + end  and  staleness + period + the next job's end ≤ max_reaction."""
        chains = self.arrays.chains
        tick = self.core.tick
        stages = stages_of(chains, chain)
        for stage in stages:
            for number in range(self._count(chain, stage)):
                self._staleness[stage, number] = self._add_staleness(chain, stage, number)
        age = self.model.age.add()
        age.setlb(int(chains.least_age[chain]) * tick)
        last = stages[-1]
        period = self._periods[chains.task[last]]
        for number in range(self._count(chain, last)):
            staleness = self._staleness[last, number]
            job, _ = self._job(last, number)
            next_job, _ = self._job(last, number + 1)
            self.model.chain.add(age >= staleness.expression + self._end(job))
            for limit, ending, wait in (chains.max_age, job, 0), (chains.max_reaction, next_job, period):
                longest = staleness.most + wait + self._end_window[ending][1] - int(self.arrays.release[ending])
                if limit[chain] < longest:  # a limit that cannot be reached stays out, since it may be distant
                    self.model.chain.add(staleness.expression + self._end(ending) <= int(limit[chain] - wait) * tick)
        return age

    def _add_staleness(self, chain: int, stage: int, number: int) -> Staleness:
        """Return a job's staleness, with a row for each candidate that binds unless the job reads a later candidate."""
        core = self.core
        job, _ = self._job(stage, number)
        if stage == self.arrays.chains.first_stage[chain]:
            phase = self.arrays.phase[job]
            return Staleness(-core.phase(job), 0 if phase == FIXED else -core.windows.latest_phase[phase], 0)
        candidates = self._candidates[stage, number] = self._find_candidates(stage, number)
        inherited = [self._inherited(chain, stage, number, candidate.number) for candidate in candidates]
        if len(candidates) == 1:
            return inherited[0]
        least = min(each.least for each in inherited)
        variable = self.model.staleness.add()
        variable.setlb(least * core.tick)
        for each, later in itertools.zip_longest(inherited, candidates[1:]):
            unless_later = (each.most - least) * core.tick * later.fresh if later else 0
            self.model.chain.add(variable >= each.expression - unless_later)
        for earlier, later in itertools.pairwise(candidates[1:]):
            self.model.reading.add(later.fresh <= earlier.fresh)
        return Staleness(variable, least, max(each.most for each in inherited))

    def _inherited(self, chain: int, stage: int, number: int, read: int) -> Staleness:
        """A job's staleness if it uses the job numbered `read` of the stage before."""
        before = self._staleness[stage - 1, read % self._count(chain, stage - 1)]
        lag = self._nominal_release(stage, number) - self._nominal_release(stage - 1, read)
        return Staleness(before.expression + lag * self.core.tick, before.least + lag, before.most + lag)

    def _find_candidates(self, stage: int, number: int) -> list[Candidate]:
        """List the producer's jobs from the last that has surely ended at a job's start to the last that may have."""
        if not self.arrays.chains.reads[stage]:
            return [Candidate(number, None)]
        windows = self.core.windows
        reader, reader_shift = self._job(stage, number)
        roots = self._roots[reader]
        first_start = min(windows.opens[layer] for layer in roots) + reader_shift
        last_start = min(windows.closes[layer] for layer in roots) + reader_shift
        # Go back through the producer's jobs, from the last that is released by the reader's latest start.
        read = (last_start - self._nominal_release(stage - 1, 0)) // self._periods[self.arrays.chains.task[stage - 1]]
        candidates: list[Candidate] = []
        while True:
            producer, shift = self._job(stage - 1, read)
            first_end, last_end = self._end_window[producer]
            if last_end + shift <= first_start:
                return [Candidate(read, None), *reversed(candidates)]
            if candidates or first_end + shift <= last_start:
                candidates.append(Candidate(read, self._add_reading(Reading(producer, reader, shift - reader_shift))))
            read -= 1

    def _add_reading(self, reading: Reading) -> Any:
        """Return a reading's binary. A new one gets the rows  start ≥ the producer's end + shift − M (1 − fresh)."""
        if reading not in self._fresh:
            core = self.core
            fresh = self._fresh[reading] = self.model.fresh.add()
            lag = int(self.arrays.release[reading.producer] - self.arrays.release[reading.reader]) + reading.shift
            last_end = self._end_window[reading.producer][1] + reading.shift
            for layer in self._roots[reading.reader]:
                big_m = max(0, last_end - core.windows.opens[layer]) * core.tick
                wait = self.model.start[layer] - self._end(reading.producer) - lag * core.tick
                self.model.reading.add(wait >= -big_m * (1 - fresh))
        return self._fresh[reading]

    def _numbers_read(self) -> dict[tuple[int, int], int]:
        """By stage and job number, the producer's job that the binaries' current values choose."""
        return {
            key: max(each.number for each in candidates if each.fresh is None or each.fresh.value > 0.5)
            for key, candidates in self._candidates.items()
        }

    def _sources(self, chain: int, numbers_read: dict[tuple[int, int], int]) -> Iterator[tuple[int, int, int]]:
        """Yield each stage and job number of a chain, with the number of the first task's job that its data is from."""
        first, *later = stages_of(self.arrays.chains, chain)
        per_cycle = self._count(chain, first)
        # By job number of the stage before: the number of the first task's job that its data is from.
        before = list(range(per_cycle))
        yield from ((first, number, number) for number in before)
        for stage in later:
            sources = []
            for number in range(self._count(chain, stage)):
                cycles, read = divmod(numbers_read[stage, number], len(before))
                sources.append(before[read] + cycles * per_cycle)
                yield stage, number, sources[-1]
            before = sources

    def load(self, placement: Placement) -> None:
        """Give the variables the values of a schedule, which the core model's variables already have."""
        starts = starts_of(self.arrays, placement)
        ends = ends_of(self.arrays, placement)
        for reading, fresh in self._fresh.items():
            fresh.value = int(ends[reading.producer] + reading.shift <= starts[reading.reader])
        numbers_read = self._numbers_read()
        for chain, age in enumerate(self._ages):
            stages = stages_of(self.arrays.chains, chain)
            age.value = age.lb
            for stage, number, source in self._sources(chain, numbers_read):
                lag = self._nominal_release(stage, number) - self._nominal_release(stages[0], source)
                staleness = lag * self.core.tick - value(self.core.phase(self._job(stages[0], source)[0]))
                if len(self._candidates.get((stage, number), ())) > 1:
                    self._staleness[stage, number].expression.set_value(staleness, skip_validation=True)
                if stage == stages[-1]:
                    age.value = max(age.value, staleness + value(self._end(self._job(stage, number)[0])))

    def arcs(self, exact: ScheduleArrays, options: list[int]) -> list[Arc]:
        """The difference constraints that keep the chosen readings and the limits.

        `exact` is the array form that schedules are built on, whose times, unlike the MIP's, are not rounded down.
        """
        duration = exact.duration[options].tolist()
        numbers_read = self._numbers_read()
        # By job and time (a layer's start, a phase or 0, numbered as in an `Arc`): the longest lag from the job's end.
        lags: dict[tuple[int, int], int] = {}

        def require(job: int, time: int, lag: int) -> None:
            lags[job, time] = max(lags.get((job, time), -NEVER), lag)

        for (stage, number), read in numbers_read.items():
            if exact.chains.reads[stage]:
                producer, shift = self._job(stage - 1, read)
                reader, reader_shift = self._job(stage, number)
                for layer in self._roots[reader]:
                    require(producer, layer, shift - reader_shift)
        counted_from = origins(exact).tolist()
        for chain in range(exact.chains.num_chains):
            stages = stages_of(exact.chains, chain)
            for stage, number, source in self._sources(chain, numbers_read):
                if stage != stages[-1]:
                    continue
                first, first_shift = self._job(stages[0], source)
                released = int(exact.release[first]) + first_shift
                for limit, output in (exact.chains.max_age, number), (exact.chains.max_reaction, number + 1):
                    if limit[chain] < NEVER:
                        last, shift = self._job(stage, output)
                        require(last, counted_from[first], shift - released - int(limit[chain]))
        return [
            Arc(layer, time, duration[layer] + lag)
            for (job, time), lag in lags.items()
            for layer in layers_of(exact, job)
        ]
