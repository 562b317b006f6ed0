"""What-if changes to a workload or plan: `--set NAME.KEY=VALUE`, and `apply_changes` in Python."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import ChangeValue, exact, spelled
from layerplan.core.files.documents import Document, naming
from layerplan.core.validation import validated
from layerplan.instances.scheduling.change_syntax import CAPACITY, Change, as_options, read_change
from layerplan.instances.scheduling.device_changes import with_device_keys
from layerplan.instances.scheduling.edits import Editable, set_task_key
from layerplan.instances.scheduling.hardware import Hardware
from layerplan.instances.scheduling.pool_sizes import with_counts

INHERITED_KEYS = ("rate", "period", "min_gap")
"""The keys in which a task (a *follower*) must agree with the tasks that it is `after` (its *leaders*).

A change to one of them therefore passes on to the followers.
"""


def apply_changes(workload: Editable, changes: Mapping[str, ChangeValue | Fraction]) -> Editable:
    """Return a copy of a workload or plan in which some keys have other values, as `--set` does.

    Args:
        workload: A `Workload` or `Plan`. It is left as it is.
        changes: The new value of each `NAME.KEY`, as in `{"detector.rate": 45, "gpu.speed": 0.8}`. NAME is a task, a
            device, a pool or a chain, or a glob such as `det_*`. Where two changes meet, the later one counts. None
            gives a key its default.

    Returns:
        The changed workload or plan. Its results record the changes under `set`.

    Raises:
        InputError: A name or key is unknown, or a value is not allowed.
    """
    if not changes:
        return workload
    if not isinstance(workload, Hardware):
        raise InputError("--set changes a task, device or chain of a workload or plan; leave it out for this problem")
    parsed = [read_change(target, value) for target, value in changes.items()]
    # A resource may have any name, even `count` or `speed`.
    capacities = {f"{CAPACITY}.{resource}" for resource in workload.capacity}
    counts = [change for change in parsed if change.key == "count" and change.target not in capacities]
    resized = _resized(workload, counts)
    document = dict(resized) | {
        "tasks": [dict(task) for task in resized.tasks],
        "chains": [dict(chain) for chain in resized.chains],
        "capacity": dict(resized.capacity),
    }
    names = _names_in(resized)
    # Under "task", "device", "chain" and "capacity": each change to such a thing, with the names that it matches.
    by_owner: dict[str, list[tuple[Change, list[str]]]] = {owner: [] for owner in names}
    for change in parsed:
        if change not in counts:
            owner, matches = change.find(names)
            by_owner[owner].append((change, matches))
    _change_tasks(document, by_owner["task"])
    _change_chains(document, by_owner["chain"])
    _change_capacities(document, by_owner[CAPACITY])
    recorded = {change.target: change.value for change in parsed}
    with naming(as_options(recorded)):
        changed = validated(type(workload), with_device_keys(resized, document, by_owner["device"]))
    changed.read_from(*workload.sources)
    changed.record_changes(_combined(workload.changes, recorded, capacities))
    return changed


def _names_in(workload: Editable) -> dict[str, list[str]]:
    """The names that a change can be for, by what they name."""
    return {
        "task": [task.name for task in workload.tasks],
        "device": list(dict.fromkeys([*workload.pools(), *workload.device_names()])),
        "chain": [chain.name for chain in workload.chains],
        CAPACITY: list(workload.capacity),
    }


def _resized(workload: Editable, changes: list[Change]) -> Editable:
    """Apply the changes of `count`. They come first, since other changes may name the resized pools' members."""
    if not changes:
        return workload
    pool_of = {member: pool for pool, members in workload.pools().items() for member in members}
    listed = [device.name for device in workload.listed_devices()]
    counts: dict[str, int] = {}
    for change in changes:
        if change.name in pool_of:
            pool = quoted(pool_of[change.name])
            raise InputError(f"{change}: {quoted(change.name)} is one member of a pool; set the count of {pool}")
        _, names = change.find(_names_in(workload) | {"device": listed})
        counts |= dict.fromkeys(names, change.as_count())
    with naming(as_options({change.target: change.value for change in changes})):
        return validated(type(workload), with_counts(workload, counts))


def _change_tasks(document: Document, changes: list[tuple[Change, list[str]]]) -> None:
    """Set the tasks' keys. Followers get their leaders' new rates, unless a change names them too."""
    tasks = {task["name"]: task for task in document["tasks"]}
    for change, names in changes:
        if change.key in INHERITED_KEYS:
            for follower in _followers(tasks, names):
                set_task_key(tasks[follower], change.key, change.value)
    for change, names in changes:
        for name in names:
            set_task_key(tasks[name], change.key, change.value)


def _followers(tasks: dict[str, dict[str, Any]], leaders: list[str]) -> set[str]:
    """The tasks that are after any of `leaders`, directly or through others."""
    followers: set[str] = set()
    reached = set(leaders)
    while reached:
        reached = {name for name, task in tasks.items() if not reached.isdisjoint(task["after"])} - followers
        followers |= reached
    return followers


def _change_chains(document: Document, changes: list[tuple[Change, list[str]]]) -> None:
    """Set the chains' keys."""
    chains = {chain["name"]: chain for chain in document["chains"]}
    for change, names in changes:
        for name in names:
            chains[name][change.key] = change.value


def _change_capacities(document: Document, changes: list[tuple[Change, list[str]]]) -> None:
    """Set the capacities, and remove any whose new value is None."""
    for change, _ in changes:
        if change.value is None:
            document["capacity"].pop(change.key, None)
        else:
            document["capacity"][change.key] = change.value


def _combined(
    earlier: dict[str, ChangeValue], later: dict[str, ChangeValue], capacities: set[str]
) -> dict[str, ChangeValue]:
    """The changes that stand for two calls in a row. A later value replaces an earlier one, but speeds multiply.

    `capacities` holds each `NAME.KEY` that sets a capacity.
    """
    both = {target: value for target, value in earlier.items() if target not in later} | later
    for target in earlier.keys() & later.keys():
        if target.endswith(".speed") and target not in capacities:
            both[target] = spelled(exact(earlier[target]) * exact(later[target]))
    return both
