"""A genetic algorithm in DEAP, with one gene per task: the number of its variant."""

import random
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from deap import algorithms, base, tools
from pydantic import Field

from layerplan.core.budget import Budget
from layerplan.core.solver import Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.heuristics.selection.driver import MendingOptions, SearchDriver, random_choices, relaxed_choice
from layerplan.instances.selection.arrays import Relaxation

POPULATION, PUBLISHED_POPULATION = 16, 50
PUBLISHED_MUTATION = 0.01
RESETS_PER_CHILD = 2

_GLOBAL_RANDOM = threading.Lock()


class Options(MendingOptions):
    population: int | None = Field(default=None, ge=2, lt=100)
    pressure: float = Field(default=0.1, gt=0, lt=1)
    """Rank i has fitness a(1 - a)^(i - 1), where this is a."""
    crossover: float = Field(default=0.8, ge=0, le=1)
    mutation: float | None = Field(default=None, ge=0, le=1)
    """The chance that a gene is reset."""


class _Fitness(base.Fitness):  # type: ignore[misc]
    weights = (1.0,)


class Individual(list[int]):
    """A plain subclass, since DEAP's `creator` would keep it in a global."""

    def __init__(self, genes: Iterable[int], value: float = -np.inf) -> None:
        super().__init__(genes)
        self.value, self.fitness = value, _Fitness()


@contextmanager
def _borrowing_random(seed: int) -> Iterator[None]:
    """DEAP draws from the global generator, which belongs to the caller."""
    with _GLOBAL_RANDOM:
        callers_state = random.getstate()
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(callers_state)


def _operators(relaxation: Relaxation, options: Options) -> base.Toolbox:
    first = relaxation.knapsack.first
    tasks, rate = len(first) - 1, options.mutation
    if rate is None:
        rate = PUBLISHED_MUTATION if options.published else min(0.1, RESETS_PER_CHILD / tasks)
    toolbox = base.Toolbox()
    toolbox.register("clone", lambda parent: Individual(parent))
    toolbox.register("mate", tools.cxOnePoint if tasks > 1 else lambda *pair: pair)
    toolbox.register("mutate", tools.mutUniformInt, low=first[:-1].tolist(), up=(first[1:] - 1).tolist(), indpb=rate)
    return toolbox


def _offspring(population: list[Individual], toolbox: base.Toolbox, options: Options) -> Ints:
    population.sort(key=lambda individual: -individual.value)
    for rank, individual in enumerate(population):
        individual.fitness.values = (options.pressure * (1 - options.pressure) ** rank,)
    parents = tools.selRoulette(population, len(population))
    return np.array(algorithms.varAnd(parents, toolbox, options.crossover, mutpb=1.0), dtype=np.int64)


def solve(relaxation: Relaxation, options: Options, budget: Budget) -> Outcome[Ints]:
    rng, toolbox = np.random.default_rng(budget.seed), _operators(relaxation, options)
    size = options.population or (PUBLISHED_POPULATION if options.published else POPULATION)
    choices = random_choices(relaxation, size, rng)
    if not options.published:
        choices[0] = relaxed_choice(relaxation)
    with SearchDriver(relaxation, budget) as driver:
        while not driver.finished:
            record = driver.value
            values = driver.mend(choices, swaps=True, steps=options.walk_length(relaxation))
            population = list(map(Individual, choices.tolist(), values.tolist()))
            if driver.best is not None and driver.value == record:
                population[values.argmin()] = Individual(driver.best.tolist(), record)
            with _borrowing_random(int(rng.integers(2**63))):
                choices = _offspring(population, toolbox, options)
    return Outcome(driver.best, "ga")


SOLVER = Solver(solve, Options)
