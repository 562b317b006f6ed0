"""HiGHS as a job, since both it and model building overrun their limits."""

from typing import Any, Literal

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
Finding = Literal["infeasible", "ill-conditioned"] | None
"""What an exact solver's job returns. An ill-conditioned model's numbers are too far apart for it to prove anything."""
ILL_CONDITIONED = "The problem's numbers are too far apart for HiGHS's floating point, so its proofs were not used."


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
        return bool(self.result == "infeasible")


def notes_on(job: Job) -> tuple[str, ...]:
    """What the user should know about how an exact solver's job ended."""
    return (ILL_CONDITIONED,) if job.result == "ill-conditioned" else ()
