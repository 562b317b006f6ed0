"""Setting a message that was worded for the terminal on a page. The names that it quotes stay text."""

import re
from typing import NamedTuple

from markupsafe import Markup

QUOTED = r'"(?:[^"\\]|\\.)*"'
"""A name as `quoted` writes it."""
ITEM = "  - "
"""What a line begins with if it is an item of a list."""
SHORTEST_ANSWER = 30
"""A first sentence of fewer characters, such as "The choice fits.", takes the next one with it."""


class Prose(NamedTuple):
    """A message in its parts: the first sentence, the rest of each line, and the items of a list."""

    answer: str
    paragraphs: list[str]
    items: list[str]


def split_prose(message: str) -> Prose:
    """Take a message apart. Lines that begin with `ITEM` are its list."""
    first, *lines = message.split("\n")
    # Quoted names are matched only to skip them, so that a full stop in a name ends no sentence.
    stops = (match.end() for match in re.finditer(rf"{QUOTED}|(\. )", first) if match[1])
    end = next((stop for stop in stops if stop > SHORTEST_ANSWER), len(first))
    paragraphs = [line for line in [first[end:], *lines] if line and not line.startswith(ITEM)]
    return Prose(first[:end].rstrip(), paragraphs, [line.removeprefix(ITEM) for line in lines if line.startswith(ITEM)])


def code_spans(text: str) -> list[str]:
    """The text split at its backticks, so that the pieces at odd indices are code. Quoted names are never split."""
    pieces = []
    done = 0
    for match in re.finditer(rf"{QUOTED}|`([^`]+)`", text):
        if match[1]:
            pieces += [text[done : match.start()], match[1]]
            done = match.end()
    return [*pieces, text[done:]]


def with_code(text: str) -> Markup:
    """The text as HTML, with what stands between backticks set as code."""
    pieces = enumerate(code_spans(text))
    return Markup().join(Markup("<code>{}</code>").format(piece) if place % 2 else piece for place, piece in pieces)
