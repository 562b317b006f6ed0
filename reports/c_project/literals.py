"""Values as C source text."""

from collections.abc import Iterable, Sequence

ITEMS_PER_LINE = 16
"""How many entries of a list go on one line of C."""


def c_string(text: str | None) -> str:
    """A C string literal, in octal escapes wherever a compiler could read a quote, a trigraph or another encoding."""
    if text is None:
        return "NULL"
    characters = (chr(x) if 32 <= x < 127 and chr(x) not in '"\\?' else f"\\{x:03o}" for x in text.encode())
    return '"' + "".join(characters) + '"'


def braced(*fields: object) -> str:
    """The initialiser of a struct with these fields."""
    return "{" + ", ".join(map(str, fields)) + "}"


class SharedArray:
    """One constant C array that holds many short lists, since C has neither empty nor nested arrays of any length."""

    def __init__(self, c_type: str, name: str) -> None:
        self._c_type = c_type
        self._name = name
        self._items: list[str] = []

    def add(self, items: Iterable[object]) -> str:
        """Append a list, and return a pointer to its first entry."""
        start = len(self._items)
        self._items += map(str, items)
        return f"{self._name} + {start}" if len(self._items) > start else "NULL"

    def add_counted(self, items: Sequence[object]) -> str:
        """Append a list, and return the initialiser of its pointer and its length."""
        return braced(self.add(items), len(items))

    def definition(self) -> str:
        """The array's definition, or nothing if no list has an entry."""
        if not self._items:
            return ""
        starts = range(0, len(self._items), ITEMS_PER_LINE)
        lines = "".join(f"    {', '.join(self._items[start : start + ITEMS_PER_LINE])},\n" for start in starts)
        return f"static {self._c_type} const {self._name}[] = {{\n{lines}}};\n\n"
