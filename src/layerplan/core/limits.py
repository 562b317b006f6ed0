"""The stated limits on input. docs/workload-format.md lists them for users."""

from layerplan.core.errors import InputError

FILE_BYTES = 64 * 2**20
NESTING = 32
"""The most levels of lists and mappings inside each other in a file."""
ALIASED_VALUES = 10_000_000
"""The most values that a YAML file may hold once its aliases are expanded."""
TASKS = 1_000
DEVICES = 1_000
LAYERS = 100_000
WAITS = 10_000_000
"""The most precedence constraints, which are pairs of a layer and one that it waits for, over all jobs."""
VARIANTS = 100_000
RESOURCES = 100
ELEMENTS = 65_536
UNROLLED_RUNS = 1_000_000
"""The most runs of layers in one hyperperiod, wherever each run is listed separately."""
# Results hold floating-point times, which resolve a nanosecond only so far.
LONGEST_SECONDS = 86_400
SHORTEST_PERIOD_SECONDS = 1e-7

ListLimits = dict[tuple[str, ...], int]
"""A table from a path of keys in a file to the most items that all lists or mappings at that path may hold."""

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
"""The limits on a problem file's lists, checked while reading: validating ten times as much would take a minute."""


def require_at_most(count: int, limit: int, what: str) -> None:
    """Raise `InputError` if `count` is over `limit`. `what` names the things counted, in the plural."""
    if count > limit:
        raise InputError(f"has more than {limit:,} {what}, which is the limit")


def list_name(keys: tuple[str, ...]) -> str:
    """Return what a message calls the items of the list at this path of keys."""
    return {"running": "running tasks", "capacity": "resources"}.get(keys[-1], keys[-1])
