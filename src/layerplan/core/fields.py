"""The typed values and the base class that every problem's data shares."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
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
    model_validator,
)

from layerplan.core.errors import quoted, unknown

# YAML reaches us as strings, so its spellings of "no value" do too.
BLANKS = frozenset({"", "~", "null", "Null", "NULL"})
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
LARGEST = 1e15
"""Of a score or an amount."""
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
"""A spreadsheet runs a cell that starts with one of these."""
NUMBER = re.compile(r"[+-]?(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][+-]?\d{1,2})?")


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and value in BLANKS)


def clean_name(value: object) -> str:
    if type(value) is str and value.isascii() and value.isidentifier():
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
    if isinstance(value, str) and re.fullmatch(r"[\d.]+,[\d.,]+", value):
        return f"{quoted(value)} is not a number; use a decimal point and no comma"
    return f"{quoted(value)} is not a number; write a plain finite one, without a unit"


def exact(value: object) -> Fraction:
    """The number that the user meant: 0.1 is one tenth, and the text 100/3 is that fraction."""
    if isinstance(value, Fraction):
        return value
    parts = [part.strip() for part in str(value).split("/")]
    if len(parts) > 2 or not all(map(NUMBER.fullmatch, parts)) or (len(parts) == 2 and not float(parts[1])):
        raise ValueError(not_a_number(value))
    return Fraction(parts[0]) / Fraction(parts[1]) if len(parts) == 2 else Fraction(parts[0])


def spelled(value: Fraction) -> int | float | str:
    """The plainest JSON value that `exact` reads back as `value`."""
    if value.denominator == 1:
        return value.numerator
    return float(value) if Fraction(repr(float(value))) == value else str(value)


def not_negative(value: object) -> Fraction:
    if (number := exact(value)) < 0:
        raise ValueError(f"{spelled(number)} is negative; write zero or more")
    return number


def _positive(value: object) -> Fraction:
    if (number := exact(value)) <= 0:
        raise ValueError(f"{spelled(number)} is not positive; write more than zero")
    return number


def _version(value: object) -> int:
    if str(value) not in ("1", "1.0"):
        raise ValueError(f"{quoted(value)} is not a format that this layerplan reads; it reads version 1")
    return 1


def _not_a_truth(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(not_a_number(value))
    return value


def require_distinct(names: Iterable[str], what: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"two {what} are named {quoted(name)}; rename one")
        seen.add(name)


Name = Annotated[str, BeforeValidator(clean_name)]
Exact = Annotated[Fraction, PlainValidator(not_negative), PlainSerializer(spelled)]
PositiveExact = Annotated[Fraction, PlainValidator(_positive), PlainSerializer(spelled)]
Whole = Annotated[int, BeforeValidator(_not_a_truth)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_a_truth)]
Score = Annotated[float, Field(ge=-LARGEST, le=LARGEST, allow_inf_nan=False), BeforeValidator(_not_a_truth)]
Amount = Annotated[float, Field(ge=0, le=LARGEST, allow_inf_nan=False), BeforeValidator(_not_a_truth)]
Version = Annotated[Literal[1], BeforeValidator(_version)]


class Data(BaseModel):
    """Part of a problem. It validates itself and refuses keys that it does not know."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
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

    @property
    def sources(self) -> tuple[Path, ...]:
        """The files that this problem was read from."""
        return self._sources

    def read_from(self, *paths: Path) -> None:
        self._sources += paths

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.__dict__ == other.__dict__

    def content_hash(self) -> str:
        """Equal for files that differ only in spelling. Defaults are left out, so that new keys keep old hashes."""
        content = self.model_dump_json(exclude={"origin"}, exclude_defaults=True)
        return hashlib.sha256(content.encode()).hexdigest()[:32]

    def to_json(self) -> str:
        """The problem as a file that `load` reads back."""
        return '{"version":1,' + self.model_dump_json(exclude_defaults=True)[1:]
