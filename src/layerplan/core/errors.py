"""The exceptions for a user's mistake and for a crashed solver, and the phrases that messages share."""

import bisect
import difflib
import json
from collections.abc import Iterable

LONGEST_QUOTE = 80
"""The most characters of a user's value that a message shows."""
MOST_LISTED = 12
"""The most names that a message lists before it says how many more there are."""
MOST_CHOICES = 60
"""Up to this many valid names are all listed. No set of our own keys, options or solvers is as large."""
MOST_COMPARED = 1_000
"""The most names that a misspelt one is compared with. A larger value finds better suggestions, and takes longer."""


class InputError(ValueError):
    """Bad input or usage. The message names the place, the value and the fix."""


class OutOfTimeError(Exception):
    """A solve's time ran out in a step that has no partial result. The message says which, and what to try."""


class SolverCrashError(RuntimeError):
    """A solver's process crashed, was killed or could not start, and the solve has neither an answer nor a proof."""


def quoted(value: object) -> str:
    """Show a user's value on one short line, with nothing in it that a terminal would act on."""
    if isinstance(value, dict | list | tuple):
        return "a mapping" if isinstance(value, dict) else "a list"
    text = json.dumps(value, ensure_ascii=False, default=str)
    if len(text) > LONGEST_QUOTE:
        text = text[: LONGEST_QUOTE - 2] + '…"'
    return "".join(char if char.isprintable() or char == "\u200d" else ascii(char)[1:-1] for char in text)


def listed(names: Iterable[str]) -> str:
    """Return the first few names, quoted, and how many more there are."""
    names = names if isinstance(names, list) else list(names)
    more = f" and {len(names) - MOST_LISTED} more" if len(names) > MOST_LISTED else ""
    return ", ".join(map(quoted, names[:MOST_LISTED])) + more


def choices(names: Iterable[str]) -> str:
    """Return the names from which the user has to pick one, quoted: all, unless there are too many to read."""
    names = list(names)
    return ", ".join(map(quoted, names)) if len(names) <= MOST_CHOICES else listed(names)


def nearest(name: str, valid: Iterable[str]) -> list[str]:
    """Return up to three of the `valid` names that `name` may be a misspelling of, best first.

    Comparing is slow, so only the start of a long name counts, and among many names only those that sort near it.
    """
    folded = name[:LONGEST_QUOTE].casefold()
    by_folded = {candidate[:LONGEST_QUOTE].casefold(): candidate for candidate in valid}
    candidates = sorted(by_folded)
    # The start of a window of MOST_COMPARED names, centred on where `name` would sort.
    first = max(0, min(bisect.bisect(candidates, folded) - MOST_COMPARED // 2, len(candidates) - MOST_COMPARED))
    return [by_folded[match] for match in difflib.get_close_matches(folded, candidates[first : first + MOST_COMPARED])]


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is not a known `what`, and offer the nearest valid names or else all of them."""
    valid = list(valid)
    if close := nearest(str(name), valid):
        return f"unknown {what} {quoted(name)}; did you mean {' or '.join(map(quoted, close))}?"
    return f"unknown {what} {quoted(name)}; " + (f"use one of {choices(valid)}" if valid else "remove it")
