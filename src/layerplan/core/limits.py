"""The stated limits on input. docs/workload-format.md lists them for users."""

from fractions import Fraction

from layerplan.core.errors import InputError

FILE_BYTES = 64 * 2**20
"""The most bytes in an input file."""
NESTING = 32
"""The most levels of lists and mappings inside each other in a file."""
ALIASED_VALUES = 10_000_000
"""The most values that a YAML file may hold once its aliases are expanded."""
TASKS = 1_000
"""The most tasks in a problem."""
DEVICES = 1_000
"""The most devices in a problem."""
LAYERS = 100_000
"""The most layers in a problem, over all its tasks, and the most nodes in a mapping's task."""
READS = 10_000
"""The most names in the `reads` of all tasks together. A task lists there the tasks whose latest output it uses."""
LEADERS = 500_000
"""The most names in the `after` of all tasks together. A task lists there its leaders, the tasks that it waits for.

There are fewer pairs of tasks than this, so a valid file can exceed it only by repeating names.
"""
STEPS = 100_000
"""The most items in the `steps` of all tasks together. A task lists there the models and functions that it runs."""
CHAINS = 1_000
"""The most chains in a problem. A chain is a path of tasks from a sensor to an output."""
CHAIN_LENGTH = 100
"""The most tasks in one chain's path."""
CHAIN_JOBS = 2_000_000
"""The most jobs (runs of a task) on all chains together.

A chain counts as its length times the jobs of its most frequent task, until the periods of its tasks repeat.
"""
WEIGHT = 10**12
"""The largest weight that a task or a chain may have in the objective."""
WAITS = 10_000_000
"""The most precedence constraints, which are pairs of a layer and one that it waits for, over all jobs."""
VARIANTS = 100_000
"""The most variants in a problem, over all its tasks."""
RESOURCES = 100
"""The most resources that a problem may give a capacity for."""
ELEMENTS = 65_536
"""The most processing elements in an accelerator."""
UNROLLED_RUNS = 1_000_000
"""The most runs of layers in one hyperperiod (the time after which all periods repeat), where each run is listed."""
UNROLLED_JOBS = 100_000
"""The most jobs in one hyperperiod, for simulating a schedule or finding how far its times may grow (its tolerance)."""
SIMULATED_RUNS = 1_000_000_000
"""The most runs of layers in the simulation of one policy. They take a few minutes."""
SIMULATED_STATE = 10_000_000
"""The most rows of a dispatch table, layers or jobs that a simulation may have to keep in flight at once."""
PLACED_LAYERS = 2_000_000
"""The largest sum over all tasks of (layers × usable devices), for simulating a run-time policy."""
LONGEST_SECONDS = 86_400
"""The longest period, deadline or other time in a workload. Far larger floats do not resolve a nanosecond."""
SHORTEST_PERIOD_SECONDS = 1e-7
"""The shortest period of a task. It is well above the nanosecond to which times are compared."""

ListLimits = dict[tuple[str, ...], int]
"""A table from a path of keys in a file to the most items that all lists or mappings at that path may hold."""

PROBLEM_LISTS: ListLimits = {
    ("devices",): DEVICES,
    ("capacity",): RESOURCES,
    ("chains",): CHAINS,
    ("tasks",): TASKS,
    ("tasks", "layers"): LAYERS,
    ("tasks", "reads"): READS,
    ("tasks", "after"): LEADERS,
    ("tasks", "steps"): STEPS,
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


def require_weight_in_range(weight: Fraction) -> None:
    """Raise `InputError` if a task's or a chain's weight is over the limit."""
    if weight > WEIGHT:
        raise InputError(f"the weight is over {WEIGHT:.0e}, which is the limit; scale all weights down")


def list_name(keys: tuple[str, ...]) -> str:
    """Return what a message calls the items of the list at this path of keys."""
    names = {
        "running": "running tasks",
        "capacity": "resources",
        "reads": "names in its tasks' `reads`",
        "after": "names in its tasks' `after`",
    }
    return names.get(keys[-1], keys[-1])
