"""A genetic algorithm in DEAP for selections, with one gene per task: the number of its variant.

Every child goes through the shared local search before it is ranked, which makes this a memetic algorithm.
"""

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
from layerplan.heuristics.selection.driver import SelectionDriver, TabuOptions, random_choices, relaxed_choice
from layerplan.instances.selection.arrays import Relaxation

POPULATION = 16
"""The default population. It is small, because each child gets a long tabu search."""
PUBLISHED_POPULATION = 50
"""The population with `preset=published`."""
PUBLISHED_MUTATION = 0.01
"""The chance that a gene is reset with `preset=published`."""
RESETS_PER_CHILD = 2
"""How many genes a mutation resets on average. Larger values explore further, and undo more of the local search."""
MAX_MUTATION = 0.1
"""The cap on a gene's default chance of a reset, which keeps children like their parents when tasks are few."""

_GLOBAL_RANDOM = threading.Lock()


class Options(TabuOptions):
    """The options of the genetic algorithm. Those left at None follow the preset."""

    population: int | None = Field(default=None, ge=2, lt=100)
    """The number of choices in each generation."""
    pressure: float = Field(default=0.1, gt=0, lt=1)
    """The selection pressure a, which gives rank i the fitness a(1 - a)^(i - 1).

    A larger value favours the best more.
    """
    crossover: float = Field(default=0.8, ge=0, le=1)
    """The chance that two parents are crossed at one point."""
    mutation: float | None = Field(default=None, ge=0, le=1)
    """The chance that a gene is reset."""


class _Fitness(base.Fitness):  # type: ignore[misc]
    """DEAP's fitness type for one objective that is maximised."""

    weights = (1.0,)


class Individual(list[int]):
    """A choice with its objective and its fitness. DEAP's `creator` is avoided, since it keeps classes in a global."""

    def __init__(self, genes: Iterable[int], value: float = -np.inf) -> None:
        super().__init__(genes)
        self.value = value
        self.fitness = _Fitness()


@contextmanager
def _borrowing_random(seed: int) -> Iterator[None]:
    """Seed the global generator, from which DEAP draws, and give the caller its state back afterwards."""
    with _GLOBAL_RANDOM:
        callers_state = random.getstate()
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(callers_state)


def _operators(relaxation: Relaxation, options: Options) -> base.Toolbox:
    """Register one-point crossover, and a mutation that resets genes to random variants of their tasks."""
    first = relaxation.knapsack.first
    tasks = len(first) - 1
    rate = options.mutation
    if rate is None:
        rate = PUBLISHED_MUTATION if options.published else min(MAX_MUTATION, RESETS_PER_CHILD / tasks)
    toolbox = base.Toolbox()
    toolbox.register("clone", lambda parent: Individual(parent))
    toolbox.register("mate", tools.cxOnePoint if tasks > 1 else lambda *pair: pair)
    toolbox.register("mutate", tools.mutUniformInt, low=first[:-1].tolist(), up=(first[1:] - 1).tolist(), indpb=rate)
    return toolbox


def _offspring(population: list[Individual], toolbox: base.Toolbox, options: Options) -> Ints:
    """Breed the next generation, from parents drawn by roulette on their rank."""
    population.sort(key=lambda individual: -individual.value)
    for rank, individual in enumerate(population):
        individual.fitness.values = (options.pressure * (1 - options.pressure) ** rank,)
    parents = tools.selRoulette(population, len(population))
    # Every child goes through the mutation, which has its own chance for each gene.
    return np.array(algorithms.varAnd(parents, toolbox, options.crossover, mutpb=1.0), dtype=np.int64)


def solve(relaxation: Relaxation, options: Options, budget: Budget) -> Outcome[Ints]:
    """Evolve a population until the budget is spent, and return the best choice that fits."""
    rng = np.random.default_rng(budget.seed)
    toolbox = _operators(relaxation, options)
    size = options.population or (PUBLISHED_POPULATION if options.published else POPULATION)
    choices = random_choices(relaxation, size, rng)
    if not options.published:
        choices[0] = relaxed_choice(relaxation)
    with SelectionDriver(relaxation, budget) as driver:
        while not driver.finished:
            objective_before = driver.objective
            values = driver.improve(choices, swaps=True, steps=options.tabu_steps(relaxation))
            population = list(map(Individual, choices.tolist(), values.tolist()))
            # Elitism: when a generation brings no better choice, the incumbent replaces its worst.
            if driver.incumbent is not None and driver.objective == objective_before:
                population[values.argmin()] = Individual(driver.incumbent.tolist(), objective_before)
            with _borrowing_random(int(rng.integers(2**63))):
                choices = _offspring(population, toolbox, options)
    return Outcome(driver.incumbent, "ga")


SOLVER = Solver(solve, Options)
