"""HiGHS as a job, since both it and model building overrun their limits."""

from typing import Any

from layerplan.formulations.jobs import Job, is_warm, warm_up

DRIVER = "layerplan.formulations.highs"
START_UP_SECONDS = 0.5
SECONDS_PER_ROW = 20e-6
"""To build a row in Pyomo and hand it to HiGHS."""
MOST_ROWS = 3_000_000
"""About 4 GB in Pyomo."""
POLL_SECONDS = 0.02
Settings = dict[str, float]
"""HiGHS's options, by its own names."""


def warm_up_highs() -> None:
    warm_up(DRIVER)


def seconds_to_build(rows: float) -> float:
    """An estimate of the time before HiGHS can start on a model of this size."""
    return rows * SECONDS_PER_ROW + (0.0 if is_warm(DRIVER) else START_UP_SECONDS)


class HighsJob(Job):
    """`builder`, as `module:name`, makes a `Formulation` from the arguments. `news` brings solutions and bounds."""

    def __init__(
        self, builder: str, arguments: tuple[Any, ...], seconds: float, threads: int, seed: int, **settings: float
    ) -> None:
        settings |= {"threads": threads, "random_seed": seed % 2**31}
        super().__init__(f"{DRIVER}:run_highs", (builder, arguments, settings), seconds)

    @property
    def infeasible(self) -> bool:
        return bool(self.result)
