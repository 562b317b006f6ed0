"""What a study is to run: its instances, its solvers, and the key that identifies each run."""

import contextlib
import functools
import hashlib
import json
import modulefinder
import pickle
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from layerplan.api.kind import Kind
from layerplan.api.kinds import kind_of
from layerplan.api.loading import FilePath, load
from layerplan.api.solver_specs import (
    BuiltIn,
    UserFunction,
    files_behind,
    require_counting,
    resolve_solver,
    split_solvers,
)
from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import Problem

Problems = FilePath | Iterable[FilePath] | Mapping[str, Problem]
Solvers = str | Iterable[str | UserFunction]
PROBLEM_SUFFIXES = (".json", ".yaml", ".yml")


@dataclass(frozen=True)
class Instance:
    name: str
    kind: Kind
    content_hash: str
    pickled: bytes
    """A fraction of the problem's size in memory, and ready to send."""
    sources: tuple[Path, ...]
    recipe: dict[str, Any]
    """The options that it was generated with, if it was."""


@dataclass(frozen=True)
class Entrant:
    label: str
    """As the user wrote it."""
    identity: str
    """Equal for two spellings of one solver with the same options, and different once a user's code has changed."""
    code: bytes | None = None
    """A user's file, or their pickled function. It travels with each run, so that workers need no shared disk."""
    file: Path | None = None


@dataclass(frozen=True)
class Trial:
    instance: Instance
    entrant: Entrant
    seed: int
    settings: dict[str, Any]
    """The limits and the goal: arguments of `solve` that are the same for every run."""

    @functools.cached_property
    def _digest(self) -> str:
        # Counted work gives the same answer on any number of workers.
        settings = self.settings | ({"workers": None} if self.settings["iterations"] else {})
        parts = [self.instance.kind.name, self.instance.content_hash, self.entrant.identity, self.seed, settings]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]

    def key(self, release: str) -> str:
        """Its name in the journal, when made by that release of layerplan. The first release left itself out."""
        return f"{self._digest}-{release}" if release else self._digest


def gather_instances(problems: Problems) -> list[Instance]:
    named = problems.items() if isinstance(problems, Mapping) else ((n, load(p)) for n, p in _files(problems).items())
    instances = []
    for name, problem in named:
        recipe = (problem.origin or {}).get("recipe")
        facts = problem.content_hash(), pickle.dumps(problem), problem.sources
        instances.append(Instance(str(name), kind_of(problem), *facts, recipe if isinstance(recipe, dict) else {}))
    if not instances:
        raise InputError("there are no instances; name some files, or a folder of them")
    if other := next((each for each in instances if each.kind is not instances[0].kind), None):
        first = f"{quoted(instances[0].name)} is a {instances[0].kind.name}"
        raise InputError(f"{first} and {quoted(other.name)} a {other.kind.name}; compare one kind at a time")
    return instances


def _files(given: FilePath | Iterable[FilePath]) -> dict[str, Path]:
    """By the shortest name that tells them apart. A folder stands for the problem files in it."""
    found: dict[Path, Path] = {}
    for path in map(Path, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]):
        inside = sorted(x for x in path.iterdir() if x.suffix.lower() in PROBLEM_SUFFIXES) if path.is_dir() else [path]
        found |= {file.resolve(): file for file in inside}
    stems = Counter(path.stem for path in found.values())
    return {path.stem if stems[path.stem] == 1 else str(path): path for path in found.values()}


def gather_entrants(kind: Kind, solvers: Solvers, counted: bool) -> list[Entrant]:
    entrants: dict[str, Entrant] = {}
    for solver in split_solvers(solvers) if isinstance(solvers, str) else solvers:
        chosen = resolve_solver(kind, solver, {})
        if counted:
            require_counting(chosen)
        label, code, file, name = solver if isinstance(solver, str) else chosen.name, None, None, chosen.name
        if not isinstance(chosen, BuiltIn):
            file = files_behind(solver)[0] if isinstance(solver, str) else None
            code = file.read_bytes() if file else cloudpickle.dumps(solver)
            digest = hashlib.sha256(code + (_modules_beside(file) if file else b""))
            name = f"{digest.hexdigest()}:{name.rpartition(':')[2]}"
        entrant = Entrant(label, json.dumps([name, chosen.settings], sort_keys=True), code, file)
        if entrants.setdefault(label, entrant) is not entrant:
            raise InputError(f"the solver {quoted(label)} is named twice; keep one, or rename a function")
    if not entrants:
        raise InputError("there are no solvers; name some, as in highs,grasp")
    return list(entrants.values())


def _modules_beside(file: Path) -> bytes:
    """The source of those that a user's file imports from its own folder, directly or not."""
    finder = modulefinder.ModuleFinder([str(file.resolve().parent)])
    with contextlib.suppress(SyntaxError):  # in a module that it imports only later, when a run will report it
        finder.run_script(str(file))
    paths = (getattr(module, "__file__", None) for name, module in sorted(finder.modules.items()) if name != "__main__")
    return b"".join(Path(path).read_bytes() for path in paths if path)
