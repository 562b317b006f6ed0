"""Reading the `--set` options, and applying them to the problem that a command has loaded."""

from typing import Any, TypeVar, cast

import layerplan
from layerplan.core.errors import InputError, quoted

Loaded = TypeVar("Loaded")


def assignments(options: list[str] | None) -> dict[str, str]:
    """Split each `--set NAME.KEY=VALUE` into its NAME.KEY and the text of its value."""
    values: dict[str, str] = {}
    for option in options or ():
        target, equals, value = (part.strip() for part in option.rpartition("="))
        if not equals or not value:
            raise InputError(f"--set: {quoted(option)} has no value; write it as in --set detector.rate=45")
        if target in values:
            raise InputError(f"--set: {quoted(target)} is given twice; keep one")
        values[target] = value
    return values


def changes_in(options: list[str] | None) -> dict[str, str]:
    """The value of each NAME.KEY, for a command that takes one value for each."""
    changes = assignments(options)
    for target, value in changes.items():
        if "," in value or ":" in value:  # a list such as 20,30 or a range such as 20:90:5
            fix = "give one, with a decimal point if it needs one, or use `layerplan sweep`"
            raise InputError(f"--set: {quoted(target)} has several values, {quoted(value)}; {fix}")
    return changes


def changed(problem: Loaded, options: list[str] | None) -> Loaded:
    """The problem with the `--set` options applied. They are refused unless it is a workload or a plan."""
    if not options:
        return problem
    return cast(Loaded, layerplan.apply_changes(cast(Any, problem), changes_in(options)))
