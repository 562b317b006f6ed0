"""The stated limits on input. docs/workload-format.md lists them for users."""

from layerplan.core.errors import InputError

FILE_BYTES = 64 * 2**20
NESTING = 32
ALIASED_VALUES = 10_000_000
TASKS = 1_000
DEVICES = 1_000
LAYERS = 100_000
WAITS = 10_000_000
"""Pairs of a layer and one that it waits for, over all jobs."""
VARIANTS = 100_000
RESOURCES = 100
ELEMENTS = 65_536
UNROLLED_RUNS = 1_000_000
# Results hold floating-point times, which resolve a nanosecond only so far.
LONGEST_SECONDS = 86_400
SHORTEST_PERIOD_SECONDS = 1e-7

ListLimits = dict[tuple[str, ...], int]
"""By the keys that lead to some lists or mappings, how many items they may hold together."""

PROBLEM_LISTS: ListLimits = {
    ("devices",): DEVICES,
    ("capacity",): RESOURCES,
    ("tasks",): TASKS,
    ("tasks", "layers"): LAYERS,
    ("tasks", "variants"): VARIANTS,
    ("tasks", "variants", "layers"): LAYERS,
    ("accelerator", "elements"): ELEMENTS,
    ("running",): TASKS,
    ("task", "nodes"): LAYERS,
}
"""Counted as a file is read, since validating ten times the limit would take a minute."""


def require_at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"has more than {limit:,} {what}, which is the limit")


def list_name(keys: tuple[str, ...]) -> str:
    return {"running": "running tasks", "capacity": "resources"}.get(keys[-1], keys[-1])
