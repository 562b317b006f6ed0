"""Seeded families of instances."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from layerplan.api.kind import Generator
from layerplan.api.kinds import KINDS
from layerplan.api.loading import FilePath
from layerplan.core import limits
from layerplan.core.errors import InputError, unknown
from layerplan.core.fields import Data, Problem
from layerplan.core.files.extensions import FOLDER, require_extension
from layerplan.core.files.output import write_text
from layerplan.core.memory import without_collection
from layerplan.core.validation import validated, validated_options

MOST_INSTANCES = 100_000


class _Family(Data):
    count: Annotated[int, Field(gt=0)]
    seed: Annotated[int, Field(ge=0)]


def generator_of(kind: str) -> Generator:
    names = [name for name, record in KINDS.items() if record.generator_module]
    if kind not in names or not (generator := KINDS[kind].generator):
        raise InputError(unknown("kind", kind, names))
    return generator


def generate(
    kind: str, count: int = 1, seed: int = 0, folder: FilePath | None = None, **options: Any
) -> dict[str, Any]:
    """Make `count` problems for each combination of `options`, by name, and save them as JSON if there is a `folder`.

    An option with a list of values makes a sweep. The n-th instance of each combination draws the same random numbers.
    """
    return {name: problem for name, problem, _ in each_instance(kind, count, seed, folder, **options)}


def each_instance(
    kind: str, count: int = 1, seed: int = 0, folder: FilePath | None = None, **options: Any
) -> Iterator[tuple[str, Problem, int]]:
    """As `generate`, but one at a time: its name, the problem, and how many there are in all."""
    generator, family = generator_of(kind), validated(_Family, {"count": count, "seed": seed})
    require_extension(None if folder is None else Path(folder), FOLDER)
    sweeps = [values if isinstance(values, list | tuple | range) else [values] for values in options.values()]
    if family.count * math.prod(map(len, sweeps)) > MOST_INSTANCES:
        raise InputError(f"that makes more than {MOST_INSTANCES:,} instances, which is the limit; ask for fewer")
    recipes = dict.fromkeys(
        validated_options(generator.GeneratorParameters, dict(zip(options, values, strict=True)))
        for values in itertools.product(*sweeps)
    )
    for recipe, number in itertools.product(recipes, range(1, family.count + 1)):
        settings = recipe.model_dump(mode="json")
        # Every option given is in the name, so that another family in the same folder replaces nothing.
        words = [f"{key}{str(settings[key]).lower()}" for key in settings if key in options]
        name = "-".join([kind, *words, f"seed{family.seed}", f"{number:03}"])
        with without_collection():
            document = generator.generate(recipe, family.seed, number)
            origin = {"generator": kind, "seed": family.seed, "number": number, "recipe": settings}
            problem = KINDS[kind].parse(document | {"origin": origin | document.get("origin", {})}, Path())
        if folder is not None:
            _save(problem, Path(folder, f"{name}.json"))
        yield name, problem, family.count * len(recipes)


def _save(problem: Problem, path: Path) -> None:
    if len(text := problem.to_json() + "\n") > limits.FILE_BYTES:
        raise InputError(f"{path}: would be over 64 MB, the limit for a file that is read; ask for a smaller instance")
    write_text(path, text)
