"""Generation of seeded random instances, for any kind of problem and over sweeps of its parameters."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, overload

from pydantic import Field

from layerplan.api.kind import Generator
from layerplan.api.kinds import KINDS
from layerplan.api.loading import FilePath
from layerplan.core import limits
from layerplan.core.errors import InputError, unknown
from layerplan.core.fields import Data, Problem
from layerplan.core.files.extensions import FOLDER, require_extension
from layerplan.core.files.output import write_text
from layerplan.core.memory import gc_paused
from layerplan.core.validation import validated, validated_options
from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.planning.problem import Plan
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.selection.problem import Selection

MOST_INSTANCES = 100_000
"""The most instances that one call may make."""


class _FamilySize(Data):
    """The arguments of `generate` that every kind shares. A family is the set of problems that one call makes."""

    count: Annotated[int, Field(gt=0)]
    seed: Annotated[int, Field(ge=0)]


def generator_of(kind: str) -> Generator:
    """Return the generator for a kind's name, or raise `InputError` with the valid names."""
    names = [name for name, record in KINDS.items() if record.generator_module]
    generator = KINDS[kind].generator if kind in names else None
    if generator is None:
        raise InputError(unknown("kind", kind, names))
    return generator


@overload
def generate(
    kind: Literal["workload"], count: int = 1, seed: int = 0, folder: FilePath | None = None, **options: Any
) -> dict[str, Workload]: ...
@overload
def generate(
    kind: Literal["selection"], count: int = 1, seed: int = 0, folder: FilePath | None = None, **options: Any
) -> dict[str, Selection]: ...
@overload
def generate(
    kind: Literal["plan"], count: int = 1, seed: int = 0, folder: FilePath | None = None, **options: Any
) -> dict[str, Plan]: ...
@overload
def generate(
    kind: Literal["mapping"], count: int = 1, seed: int = 0, folder: FilePath | None = None, **options: Any
) -> dict[str, Mapping]: ...
@overload
def generate(
    kind: str, count: int = 1, seed: int = 0, folder: FilePath | None = None, **options: Any
) -> dict[str, Any]: ...
def generate(
    kind: str, count: int = 1, seed: int = 0, folder: FilePath | None = None, **options: Any
) -> dict[str, Any]:
    """Generate random problems, to test and compare solvers on.

    Args:
        kind: `"workload"`, `"selection"`, `"plan"` or `"mapping"`.
        count: How many problems to make for each combination of `options`.
        seed: The same seed gives the same problems. The n-th problem of each combination draws the same random numbers.
        folder: Where to save each problem as a JSON file, if anywhere.
        **options: The generator's parameters, which `layerplan generate KIND --help` lists. Lists of values, as in
            `tasks=[4, 8]`, make a sweep over all their combinations.

    Returns:
        The problems, by names that state their options, seed and number.

    Raises:
        InputError: The kind or an option is unknown, a value is out of range, or the folder cannot be written to.
    """
    return {name: problem for name, problem, _ in each_instance(kind, count, seed, folder, **options)}


def each_instance(
    kind: str, count: int = 1, seed: int = 0, folder: FilePath | None = None, **options: Any
) -> Iterator[tuple[str, Problem, int]]:
    """Generate as `generate` does, but yield one at a time: its name, the problem, and how many there are in all."""
    generator = generator_of(kind)
    family = validated(_FamilySize, {"count": count, "seed": seed})
    require_extension(None if folder is None else Path(folder), FOLDER)
    sweeps = [values if isinstance(values, list | tuple | range) else [values] for values in options.values()]
    if family.count * math.prod(map(len, sweeps)) > MOST_INSTANCES:
        raise InputError(f"that makes more than {MOST_INSTANCES:,} instances, which is the limit; ask for fewer")
    combinations = dict.fromkeys(  # which drops repeats, and keeps the order
        validated_options(generator.GeneratorParameters, dict(zip(options, values, strict=True)))
        for values in itertools.product(*sweeps)
    )
    for parameters, number in itertools.product(combinations, range(1, family.count + 1)):
        settings = parameters.model_dump(mode="json")
        # Every option given is in the name, so that another family in the same folder replaces nothing.
        words = [f"{key}{str(settings[key]).lower()}" for key in settings if key in options]
        name = "-".join([kind, *words, f"seed{family.seed}", f"{number:03}"])
        with gc_paused():
            document = generator.generate(parameters, family.seed, number)
            origin = {"generator": kind, "seed": family.seed, "number": number, "recipe": settings}
            problem = KINDS[kind].parse(document | {"origin": origin | document.get("origin", {})}, Path())
        if folder is not None:
            _save(problem, Path(folder, f"{name}.json"))
        yield name, problem, family.count * len(combinations)


def _save(problem: Problem, path: Path) -> None:
    """Write a problem as JSON, unless the file would be too large to load."""
    text = problem.to_json() + "\n"
    if len(text) > limits.FILE_BYTES:
        raise InputError(f"{path}: would be over 64 MB, the limit for a file that is read; ask for a smaller instance")
    write_text(path, text)
