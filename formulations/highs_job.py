"""Starting HiGHS in a process that can be killed, and refusing a model that is too large to be worth starting."""

from typing import Any, Literal

from layerplan.core.errors import InputError
from layerplan.core.processes.jobs import ProcessJob, is_warm, warm_up

DRIVER = "layerplan.formulations.highs"
"""The module that runs in HiGHS's process. It is named and not imported, since Pyomo is slow to load."""
START_UP_SECONDS = 0.5
"""The time for a new process to import Pyomo and HiGHS."""
SECONDS_PER_ROW = 20e-6
"""The time to build a row in Pyomo and hand it to HiGHS."""
MOST_ROWS = 3_000_000
"""The most rows in any model. That many take about 4 GB in Pyomo."""
USE_NO_MIP = "Try `--solver auto`, which needs no MIP"
Settings = dict[str, float]
"""HiGHS's options, by its own names."""
Finding = Literal["infeasible", "ill-conditioned"] | None
"""What an exact solver's job returns. An ill-conditioned model's numbers are too far apart for it to prove anything."""


def start_highs_job(
    builder: str, arguments: tuple[Any, ...], seconds: float, threads: int, seed: int, **settings: float
) -> ProcessJob:
    """Start solving the `Formulation` that `builder`, given as `module:name`, makes from the arguments."""
    settings |= {"threads": threads, "random_seed": seed % 2**31}
    return ProcessJob(f"{DRIVER}:run_highs", (builder, arguments, settings), seconds)


def warm_up_highs() -> None:
    """Have a process waiting that has imported Pyomo and HiGHS."""
    warm_up(DRIVER)


def seconds_to_build(rows: float) -> float:
    """Estimate the time before HiGHS can start on a model of this size."""
    return rows * SECONDS_PER_ROW + (0.0 if is_warm(DRIVER) else START_UP_SECONDS)


def size_refusal(rows: float, seconds: float, instead: str = USE_NO_MIP) -> str | None:
    """Say why a model of this size cannot be built in this time, or return None if it can.

    `instead` is the advice on which solvers to use in its place.
    """
    size = f"The MIP would have about {rows:,.0f} rows"
    if rows > MOST_ROWS:
        return f"{size}, and the limit is {MOST_ROWS:,}. {instead}."
    needed = seconds_to_build(rows)
    if needed > seconds:
        return f"{size} and take {needed:.1f} s to set up. {instead}, or a longer --time-limit."
    return None


def require_exportable(rows: float, fix: str) -> None:
    """Refuse to export a model of too many rows. `fix` says how the user can make it smaller."""
    if rows > MOST_ROWS:
        raise InputError(f"the MIP would have about {rows:,.0f} rows, and the limit is {MOST_ROWS:,}; {fix}")
