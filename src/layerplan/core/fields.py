"""The typed values and the base class that every problem's data shares."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterable
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    PrivateAttr,
    WrapValidator,
    model_validator,
)

from layerplan.core.errors import quoted, unknown

# YAML reaches us as strings, so its spellings of "no value" do too.
BLANKS = frozenset({"", "~", "null", "Null", "NULL"})
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
LARGEST = 1e15
"""The largest magnitude that a score or an amount may have."""
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
"""The characters that make a spreadsheet run a cell as a formula when they start it."""
# The digits and the exponent are limited, since text such as 1e999999999 would make an enormous exact fraction.
NUMBER = re.compile(r"[+-]?(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][+-]?\d{1,2})?")


def is_blank(value: object) -> bool:
    """Whether the value is None, or one of YAML's spellings of it."""
    return value is None or (isinstance(value, str) and value in BLANKS)


def clean_name(value: object) -> str:
    """Return a name stripped and in Unicode's composed form. Raises `ValueError` if it is empty or unprintable."""
    if type(value) is str and value.isascii() and value.isidentifier():  # a fast path for the usual name
        return value
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"{quoted(value)} is not a name; write some text")
    name = unicodedata.normalize("NFC", str(value)).strip()
    if not name:
        raise ValueError("the name is empty; write some text")
    if CONTROL_CHARACTER.search(name):
        raise ValueError(f"the name {quoted(name)} holds a line break or control character; remove it")
    return name


def not_a_number(value: object) -> str:
    """Return the message for a value that should have been a number."""
    if isinstance(value, str) and re.fullmatch(r"[\d.]+,[\d.,]+", value):
        return f"{quoted(value)} is not a number; use a decimal point and no comma"
    return f"{quoted(value)} is not a number; write a plain finite one, without a unit"


def exact(value: object) -> Fraction:
    """Parse the number that the user meant: 0.1 is one tenth, and the text 100/3 is that fraction."""
    if isinstance(value, Fraction):
        return value
    parts = [part.strip() for part in str(value).split("/")]
    if len(parts) > 2 or not all(map(NUMBER.fullmatch, parts)) or (len(parts) == 2 and not float(parts[1])):
        raise ValueError(not_a_number(value))
    return Fraction(parts[0]) / Fraction(parts[1]) if len(parts) == 2 else Fraction(parts[0])


def spelled(value: Fraction) -> int | float | str:
    """Return the plainest JSON value that `exact` reads back as `value`."""
    if value.denominator == 1:
        return value.numerator
    return float(value) if Fraction(repr(float(value))) == value else str(value)


def not_negative(value: object) -> Fraction:
    """Parse a number as `exact` does, and raise `ValueError` if it is below zero."""
    number = exact(value)
    if number < 0:
        raise ValueError(f"{spelled(number)} is negative; write zero or more")
    return number


def _positive(value: object) -> Fraction:
    number = exact(value)
    if number <= 0:
        raise ValueError(f"{spelled(number)} is not positive; write more than zero")
    return number


def _version(value: object) -> int:
    if str(value) not in ("1", "1.0"):
        raise ValueError(f"{quoted(value)} is not a format that this layerplan reads; it reads version 1")
    return 1


def _not_a_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(not_a_number(value))
    return value


def require_distinct(names: Iterable[str], what: str) -> None:
    """Raise `ValueError` if a name comes twice. `what` says what is named, in the plural."""
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"two {what} are named {quoted(name)}; rename one")
        seen.add(name)


def _sorted_by_name(given: Any, validate: Callable[[Any], dict[str, float]]) -> dict[str, float]:
    """Validate amounts and sort them by name, so that the order in a file does not change the problem."""
    amounts = validate(given)
    if len(amounts) < len(given):  # two keys became equal once cleaned, as "cpu" and "cpu " do
        require_distinct(map(clean_name, given), "keys")
    return dict(sorted(amounts.items()))


Name = Annotated[str, BeforeValidator(clean_name)]
"""A name that a user chose: some text on one line."""
Names = Annotated[list[Name], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
"""A list of names. One name may stand alone, without brackets."""
Exact = Annotated[Fraction, PlainValidator(not_negative), PlainSerializer(spelled)]
"""A number of zero or more that is kept as a fraction, so that periods divide each other exactly."""
PositiveExact = Annotated[Fraction, PlainValidator(_positive), PlainSerializer(spelled)]
Whole = Annotated[int, BeforeValidator(_not_a_boolean)]
"""An integer. Like the types below, it refuses `true` and `false`, which pydantic would take for 1 and 0."""
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_a_boolean)]
Score = Annotated[float, Field(ge=-LARGEST, le=LARGEST, allow_inf_nan=False), BeforeValidator(_not_a_boolean)]
Amount = Annotated[float, Field(ge=0, le=LARGEST, allow_inf_nan=False), BeforeValidator(_not_a_boolean)]
Amounts = Annotated[dict[Name, Amount], WrapValidator(_sorted_by_name)]
"""An amount of each of some resources, by the resource's name."""
ChangeValue = int | float | str | None
"""The value in a `--set NAME.KEY=VALUE`: a number, text such as `auto` or `100/3`, or None for the key's default."""
Version = Annotated[Literal[1], BeforeValidator(_version)]


class Data(BaseModel):
    """Part of a problem. It validates itself and refuses keys that it does not know."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        """Refuse an unknown key, and drop each key with a blank value, so that its default applies.

        The key `name` is always kept, since text such as `null` is a valid name.
        """
        if not isinstance(given, dict):
            return given
        fields = cls.__pydantic_fields__
        has_blanks = False
        for key, value in given.items():
            if key not in fields:
                raise ValueError(unknown("key", key, fields))
            if value is None or (type(value) is str and value in BLANKS):
                has_blanks = True
        if not has_blanks:
            return given
        return {key: value for key, value in given.items() if key == "name" or not is_blank(value)}


class Problem(Data):
    """A whole problem, as one file holds it."""

    version: Version = 1
    origin: dict[str, Any] | None = Field(default=None, description="Where the data came from. No solver reads it.")
    _sources: tuple[Path, ...] = PrivateAttr(default=())
    _changes: dict[str, ChangeValue] = PrivateAttr(default_factory=dict)

    @property
    def sources(self) -> tuple[Path, ...]:
        """The files that this problem was read from."""
        return self._sources

    def read_from(self, *paths: Path) -> None:
        """Add these files to `sources`, so that no output overwrites them."""
        self._sources += paths

    @property
    def changes(self) -> dict[str, ChangeValue]:
        """The value of each `NAME.KEY` that `apply_changes` has set since the problem was read."""
        return dict(self._changes)

    def record_changes(self, changes: dict[str, ChangeValue]) -> None:
        """Note how the problem differs from its file, so that its results can say so."""
        self._changes = changes

    def __eq__(self, other: object) -> bool:
        """Compare the fields only. pydantic's own method would also compare `_sources` and `_changes`."""
        return type(other) is type(self) and self.__dict__ == other.__dict__

    def content_hash(self) -> str:
        """Return a hash of the problem's meaning, by which a result names the problem that it answers.

        Files that differ only in spelling hash alike. Defaults are left out, so that a new key keeps old hashes.
        """
        content = self.model_dump_json(exclude={"origin"}, exclude_defaults=True)
        return hashlib.sha256(content.encode()).hexdigest()[:32]

    def to_json(self) -> str:
        """Return the problem as the text of a file that `load` reads back."""
        # The dump leaves out `version` as a default, so it is put back in place of the opening brace.
        return '{"version":1,' + self.model_dump_json(exclude_defaults=True)[1:]
