"""The meaning of one `NAME.KEY=VALUE`: which keys there are, and what the name stands for."""

import contextlib
import fnmatch
import shlex
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from layerplan.core import limits
from layerplan.core.errors import InputError, choices, quoted, unknown
from layerplan.core.fields import ChangeValue, clean_name, exact, is_blank, spelled

KEYS = {
    "task": ("rate", "period", "min_gap", "deadline", "release", "weight", "min_score"),
    "device": ("speed", "count", "power", "max_segments", "segment_overhead"),
    "chain": ("max_age", "max_reaction", "weight"),
}
"""The keys that a change may set, by what has them. A name that is both a task and a chain means the task."""
CAPACITY = "capacity"
"""The NAME under which a change sets a capacity, as in `capacity.power`."""
GLOB_CHARACTERS = frozenset("*?[")


class Change(NamedTuple):
    """One new value for one key of whatever `name` matches."""

    name: str
    key: str
    value: ChangeValue

    def __str__(self) -> str:
        return as_options({self.target: self.value})

    @property
    def target(self) -> str:
        """The change's `NAME.KEY`."""
        return f"{self.name}.{self.key}"

    def find(self, names: Mapping[str, list[str]]) -> tuple[str, list[str]]:
        """Return the kind of thing that the change is for, such as "task", and the names that it matches.

        `names` lists the workload's names under each kind. An exact name wins over a glob.
        """
        owners = [owner for owner, keys in KEYS.items() if self.key in keys]
        for owner in owners:
            if self.name in names[owner]:
                return owner, [self.name]
        for owner in owners:
            if matches := [name for name in names[owner] if fnmatch.fnmatchcase(name, self.name)]:
                return owner, matches
        if self.name == CAPACITY:
            resources = list(dict.fromkeys([*names[CAPACITY], "power"]))
            if self.key in resources:
                return CAPACITY, []
            raise InputError(f"{self}: {unknown('resource', self.key, resources)}")
        raise InputError(f"{self}: {self._why_nothing_matches(owners, names)}")

    def _why_nothing_matches(self, owners: list[str], names: Mapping[str, list[str]]) -> str:
        """Say what is wrong with the name or the key. `owners` are the kinds of thing that have the key."""
        named = next((owner for owner in KEYS if self.name in names[owner]), None)
        if not owners:
            keys = KEYS[named] if named else dict.fromkeys(key for keys in KEYS.values() for key in keys)
            return unknown("key", self.key, keys)
        what = " or ".join(owners)
        if named:
            mismatch = f"{quoted(self.key)} is a key of a {what}, and {quoted(self.name)} is a {named}"
            return f"{mismatch}; for a {named}, use one of {choices(KEYS[named])}"
        valid = [name for owner in owners for name in names[owner]]
        if valid and not GLOB_CHARACTERS.isdisjoint(self.name):
            return f"no {what} matches {quoted(self.name)}; the names are {choices(valid)}"
        return unknown(what, self.name, valid)

    def as_count(self) -> int:
        """The value as a number of devices."""
        if not isinstance(self.value, int) or not 0 <= self.value <= limits.DEVICES:
            raise InputError(f"{self}: a count is a whole number from 0 to {limits.DEVICES:,}")
        return self.value

    def as_speed(self) -> Fraction:
        """The value as a factor on a device's speed."""
        with contextlib.suppress(ValueError):
            if (speed := exact(self.value)) > 0:
                return speed
        raise InputError("a speed is a number above zero, such as 0.8 for a slower device or 2 for a faster one")


def read_change(target: object, value: object) -> Change:
    """Split a `NAME.KEY`, and give the value its plainest spelling. A name may hold dots, so the last one counts."""
    name, _, key = str(target).rpartition(".")
    if not name.strip() or not key.strip():
        raise InputError(f"--set: {quoted(target)} is not NAME.KEY; write it as in --set detector.rate=45")
    try:
        return Change(clean_name(name), clean_name(key), read_value(value))
    except ValueError as error:
        raise InputError(f"--set {quoted(target)}: {error}") from None


def read_value(value: object) -> ChangeValue:
    """A value as a result records it: a number if it is one, None for the default, and otherwise text."""
    if is_blank(value):
        return None
    if isinstance(value, list | tuple | range | dict):
        raise ValueError("give one value; `sweep` takes several")
    try:
        return spelled(exact(value))
    except ValueError:
        return clean_name(str(value))


def as_assignments(changes: Mapping[str, ChangeValue]) -> list[str]:
    """Each change as `NAME.KEY=VALUE`."""
    return [f"{target}={'null' if value is None else value}" for target, value in changes.items()]


def as_options(changes: Mapping[str, ChangeValue]) -> str:
    """The changes as they are typed in a shell."""
    return " ".join(f"--set {shlex.quote(assignment)}" for assignment in as_assignments(changes))
