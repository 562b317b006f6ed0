"""A ladder from a file: the result of `plan --ladder`, or levels written by hand as YAML, JSON or CSV.

A ladder lists levels from the lightest to the best. A level's footprint is the fraction of the board's compute, memory
and power that it takes.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field, FiniteFloat, model_validator

from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.fields import Data, Name, Version, is_blank
from layerplan.core.files.documents import Document, naming, read_document
from layerplan.core.validation import validated
from layerplan.runtime.governor.ladder import RESOURCES, GovernorLadder
from layerplan.runtime.governor.replay.columns import folded
from layerplan.runtime.governor.replay.sheets import read_sheet

LABEL_COLUMNS = ("name", "level")


class WrittenLevel(Data):
    """One level of the governor's ladder."""

    name: Name | None = None
    """What reports call the level, beside its number."""
    score: FiniteFloat | None = None
    footprint: list[FiniteFloat]

    @model_validator(mode="before")
    @classmethod
    def _shares_by_name(cls, given: Any) -> Any:
        """Accept fractions by the resource's name, in `footprint` or beside it, and drop what only a plan needs."""
        if not isinstance(given, dict):
            return given
        given = {key: value for key, value in given.items() if key not in ("choice", "tasks")}
        named = {key: given.pop(key) for key in RESOURCES if key in given and "footprint" not in given}
        footprint = given.get("footprint", named or None)
        if isinstance(footprint, dict):
            for key in footprint:
                if key not in RESOURCES:
                    raise ValueError(unknown("resource", key, RESOURCES))
            given["footprint"] = [footprint.get(key, 0) for key in RESOURCES]
        return given


class WrittenLadder(Data):
    """The levels that the governor switches between, and the costs of overload and of a switch."""

    version: Version = 1
    levels: list[WrittenLevel] = Field(default_factory=list)
    footprints: list[list[FiniteFloat]] = Field(default_factory=list)
    scores: list[FiniteFloat] | None = None
    overload_cost: FiniteFloat | None = None
    switch_cost: FiniteFloat | None = None


def read_ladder(path: Path, overload_cost: float | None, switch_cost: float | None) -> GovernorLadder:
    """Read a ladder from a file. Costs that are given here take the place of the file's."""
    with naming(path):
        document = _table(path) if path.suffix.lower() in (".csv", ".tsv") else read_document(path)
        return ladder_in(document, overload_cost, switch_cost)


def ladder_in(document: Document, overload_cost: float | None, switch_cost: float | None) -> GovernorLadder:
    """Make a ladder from a file's content. Costs that are given here take the place of the document's."""
    if "status" in document or "tasks" in document:  # a plan or its result, of which only the levels count
        if is_blank(document.get("levels")):
            raise InputError("has no levels; make them with `layerplan plan PLAN --ladder -o FILE.json`")
        document = {key: document[key] for key in ("version", "levels") if key in document}
    written = validated(WrittenLadder, document)
    footprints = written.footprints
    scores = written.scores
    if bool(written.levels) == bool(footprints) or (written.levels and scores):
        raise InputError("give either `levels`, each with a `footprint` and a `score`, or `footprints` and `scores`")
    if written.levels:
        footprints = [level.footprint for level in written.levels]
        scores = [level.score for level in written.levels if level.score is not None] or None
    ladder = GovernorLadder.of(
        footprints,
        scores,
        written.overload_cost if overload_cost is None else overload_cost,
        written.switch_cost if switch_cost is None else switch_cost,
    )
    choices = [level.get("choice") for level in document.get("levels") or () if isinstance(level, dict)]
    names = [level.name or _named_by(choice) for level, choice in zip(written.levels, choices, strict=False)]
    return replace(ladder, names=tuple(names) if any(names) else ())


def _named_by(choice: object) -> str:
    """The name of a plan's level: its variant, or each task with its variant if there are several."""
    if not isinstance(choice, dict):
        return ""
    return ", ".join(f"{task}: {variant}" if len(choice) > 1 else str(variant) for task, variant in choice.items())


def _table(path: Path) -> Document:
    """Read a CSV file of levels as the document that a YAML file would give."""
    known = ("score", *RESOURCES)
    table = read_sheet(path, (*known, *LABEL_COLUMNS))
    columns = {name: table.values(name).tolist() for name in known if table.has(name)}
    for name in table.unused():
        if folded(name) not in LABEL_COLUMNS:
            raise InputError(unknown("column", name, (*LABEL_COLUMNS, *known)))
    for name, values in columns.items():
        for line, value in zip(table.lines, values, strict=True):
            if math.isnan(value):
                raise InputError(f"line {line}, column {quoted(name)}: has no value; add it")
    levels = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    labels = next((table.texts[name]() for name in LABEL_COLUMNS if name in table.texts), [])
    for number, (level, label) in enumerate(zip(levels, labels, strict=False)):
        if label and label != str(number):
            level["name"] = label
    return {"levels": levels}
