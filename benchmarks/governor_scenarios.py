"""Closed-loop scenarios for the governor: each kind of load on each kind of board."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter

from layerplan.runtime.governor.ladder import GovernorLadder
from layerplan.runtime.governor.replay.costs import hindsight, outcome

SAMPLES = 2000


@dataclass(frozen=True)
class SimulatedBoard:
    """The ladder, the costs and the sensors of one kind of simulated board."""

    levels: int = 6
    interval: float = 0.5
    overload_cost: float = 10.0
    switch_cost: float = 3.3
    """The cost of a switch. Like that of overload, it is in multiples of the range of the scores."""
    noise: float = 0.01
    lags: tuple[float, float, float] = (0.3, 0.0, 1.0)
    """The sensors' time constants in seconds. Each run draws up to 1.5 times more or less."""
    delay: int = 0
    """Whole samples by which readings come late."""
    error: tuple[float, float] = (0.85, 1.2)
    """The range of real footprints over declared ones."""
    saturates: bool = False
    dropped: float = 0.0
    """The share of readings that go missing. Samples then come unevenly too."""
    compute_only: bool = False
    power_binds: bool = False


USUAL = SimulatedBoard()
BOARDS = {
    "6 levels, 2 Hz": USUAL,
    "3 levels": replace(USUAL, levels=3),
    "12 levels": replace(USUAL, levels=12),
    "10 Hz": replace(USUAL, interval=0.1, noise=0.02),
    "every 5 s": replace(USUAL, interval=5.0),
    "exact sensors, 1 Hz": replace(USUAL, interval=1.0, noise=0.0, lags=(0.0, 0.0, 0.0)),
    "noise of 4%": replace(USUAL, noise=0.04),
    "lag of 2 to 4 s": replace(USUAL, lags=(2.0, 2.0, 4.0)),
    "readings 1.5 s late": replace(USUAL, delay=3),
    "a tenth missing, uneven": replace(USUAL, dropped=0.1),
    "readings stop at full": replace(USUAL, saturates=True),
    "footprints up to 2x off": replace(USUAL, error=(0.6, 2.0)),
    "only compute declared, 4 Hz": replace(USUAL, compute_only=True, interval=0.25, noise=0.02),
    "switches 10x cheaper": replace(USUAL, switch_cost=0.33),
    "switches 5x dearer": replace(USUAL, switch_cost=16.0),
    "overload 5x cheaper": replace(USUAL, overload_cost=2.0),
    "overload 5x dearer": replace(USUAL, overload_cost=50.0),
    "heat is the limit, lag of 10 s": replace(USUAL, lags=(0.3, 0.0, 10.0), noise=0.005, power_binds=True),
    "heat is the limit, lag of 60 s": replace(USUAL, lags=(0.3, 0.0, 60.0), noise=0.005, power_binds=True),
}
LOADS = ("steady", "steps", "bursts", "periodic", "drift", "storms", "throttling", "memory")


@dataclass(frozen=True)
class Scenario:
    """One run's true loads and sensor errors, drawn in advance so that every policy meets the same."""

    board: SimulatedBoard
    ladder: GovernorLadder
    seconds: np.ndarray
    durations: np.ndarray
    load: np.ndarray
    """The true load, by sample, level and resource."""
    shown: np.ndarray
    """The share of a change that each sensor shows, by sample and resource."""
    noise: np.ndarray
    least_cost: float


def scenario(board, kind, seed):
    """Draw a ladder and a load of one kind for a board, and find the least cost in hindsight."""
    rng = np.random.default_rng([seed, LOADS.index(kind), list(BOARDS.values()).index(board)])
    rank = np.linspace(0, 1, board.levels)
    declared = np.outer(0.15 + 0.85 * rank ** rng.uniform(1, 1.6), rng.uniform((0.45, 0.15, 0.3), (0.7, 0.35, 0.55)))
    real = declared * rng.uniform(*board.error, 3) * rng.normal(1, 0.025, declared.shape)
    real /= max(1.0, real.max() / 0.85)
    scores = 1 - (1 - rank) ** rng.uniform(1, 2)
    given = declared[:, ::-1] * (0.8, 1, 1) if board.power_binds else declared
    ladder = GovernorLadder.of(
        given * (1, 0, 0) if board.compute_only else given, scores, board.overload_cost, board.switch_cost
    )
    durations = board.interval * (rng.uniform(0.4, 1.6, SAMPLES) if board.dropped else np.ones(SAMPLES))
    seconds = np.cumsum(durations)
    compute, memory, slowdown = _others(kind, rng, seconds, board.interval, 1 - real[-1], 0.97 - real[0])
    others = np.column_stack([compute, memory, rng.uniform(0.05, 0.15) + rng.uniform(0.3, 0.8) * compute])
    load = others[:, None, :] + real * np.column_stack([slowdown, np.ones((SAMPLES, 2))])[:, None, :]
    if board.power_binds:
        load = load[:, :, ::-1] * (0.8, 1, 1)
    lags = np.array(board.lags) * 1.5 ** rng.uniform(-1, 1, 3) + 1e-9
    noise = np.where(rng.random((SAMPLES, 3)) < board.dropped, np.nan, rng.normal(0, board.noise, (SAMPLES, 3)))
    overdrawn = load.max(axis=2) > 1
    best = hindsight(ladder, durations, overdrawn)
    least = outcome(ladder, durations, best, overdrawn[np.arange(SAMPLES), best]).cost
    return Scenario(board, ladder, seconds, durations, load, 1 - np.exp(-durations[:, None] / lags), noise, least)


def _others(kind, rng, seconds, interval, free_at_top, free_at_bottom):
    """Others' compute and memory, and our slowdown. Slow sampling goes with a slow world."""
    time = seconds / max(1.0, interval)

    def fluctuation(size, lasts):
        """An AR(1) process with standard deviation `size` and a time constant of `lasts` seconds."""
        kept = np.exp(-min(1.0, interval) / lasts)
        return lfilter([size * np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=SAMPLES))

    def phase(*means):
        """The number of the phase that each sample is in. Their mean lengths take turns."""
        return np.searchsorted(np.cumsum(rng.exponential(np.tile(means, 4000))), time)

    def draws(phases, low, high):
        return rng.uniform(low, high, phases.max() + 1)[phases]

    idle = rng.uniform(0.2, 0.8) * free_at_top[0]
    busy = rng.uniform(free_at_top[0], free_at_bottom[0] - 0.05)
    compute = idle + fluctuation(rng.uniform(0, 0.03), rng.uniform(0.3, 4))
    memory = np.full(SAMPLES, rng.uniform(0.2, 0.5))
    slowdown = np.ones(SAMPLES)
    match kind:
        case "steady":
            compute += busy - idle
        case "steps":
            compute += draws(phase(rng.uniform(40, 200)), 0.05, free_at_bottom[0] - 0.05) - idle
        case "bursts":
            compute += (busy - idle) * (phase(rng.uniform(15, 120), rng.uniform(0.5, 6)) % 2)
        case "periodic":
            compute += (busy - idle) * (time / rng.uniform(5, 90) % 1 < rng.uniform(0.15, 0.6))
        case "drift":
            compute += (busy - idle) * (1 - np.cos(2 * np.pi * time / rng.uniform(100, 600))) / 2
        case "storms":
            compute += (phase(rng.uniform(80, 300), rng.uniform(20, 80)) % 2) * draws(phase(2), 0, busy - idle + 0.05)
        case "throttling":
            heat = np.minimum(1.0, time / rng.uniform(100, 500))
            slowdown += np.round(heat * draws(phase(150), 1, 4)) / 4 * (phase(500, 200) % 2 == 0)
        case "memory":
            memory = draws(phase(rng.uniform(40, 200)), free_at_top[1] - 0.15, free_at_bottom[1])
    return np.maximum(0, compute), memory, slowdown


def play(policy, case):
    """Run a policy in a closed loop, and return its regret per second, its switches and its seconds of overload."""
    board = case.board
    level = 0
    levels = []
    compute, memory, power = case.load[0, 0].tolist()
    late = deque(maxlen=board.delay + 1)
    floor = 0.0 if board.saturates else -np.inf
    for now, load, shown, noise in zip(
        case.seconds.tolist(), case.load, case.shown.tolist(), case.noise.tolist(), strict=True
    ):
        levels.append(level)
        true = load[level].tolist()
        compute += shown[0] * (true[0] - compute)
        memory += shown[1] * (true[1] - memory)
        power += shown[2] * (true[2] - power)
        late.append((max(1 - compute + noise[0], floor), 1 - memory + noise[1], 1 - power + noise[2]))
        level = policy.observe(now, *late[0])
    result = outcome(
        case.ladder, case.durations, np.array(levels), case.load[np.arange(SAMPLES), levels].max(axis=1) > 1
    )
    return result.cost - case.least_cost, result.switches, result.overload_seconds
