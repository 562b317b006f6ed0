"""The stated limits on input. docs/workload-format.md lists them for users."""

from layerplan.instances.errors import InputError

FILE_BYTES = 64 * 2**20
NESTING = 32
ALIASED_VALUES = 10_000_000
TASKS = 1_000
LAYERS = 100_000
UNROLLED_RUNS = 1_000_000
# Results hold floating-point times, which resolve a nanosecond only so far.
LONGEST_SECONDS = 86_400
SHORTEST_PERIOD_SECONDS = 1e-7


def require_at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"has more than {limit:,} {what}, which is the limit")
