"""What a study is to run: its instances, its solvers, and the key that identifies each run.

A study runs each solver on each instance with each seed. Its journal records the finished runs by key, so that they are
not repeated.
"""

import functools
import hashlib
import json
import pickle
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import cloudpickle

from layerplan.api.kind import Kind
from layerplan.api.kinds import kind_of
from layerplan.api.loading import FilePath, load
from layerplan.api.solver_specs import (
    BuiltInSolver,
    UserFunction,
    files_behind,
    require_counting,
    resolve_solver,
    split_solvers,
)
from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import ChangeValue, Problem
from layerplan.core.files.documents import naming
from layerplan.instances.scheduling.changes import apply_changes
from layerplan.reports.study.local_modules import local_modules

Problems = FilePath | Iterable[FilePath] | Mapping[str, Problem]
Solvers = str | Iterable[str | UserFunction]
PROBLEM_SUFFIXES = (".json", ".yaml", ".yml")


@dataclass(frozen=True)
class StudyInstance:
    """One problem of a study, under the name that its tables show."""

    name: str
    kind: Kind
    content_hash: str
    pickled: bytes
    """The problem, pickled. That takes far less memory than the object, and is ready to send to a worker."""
    sources: tuple[Path, ...]
    """The files that the problem was read from."""
    parameters: dict[str, Any]
    """The generator's parameters, if the problem was generated."""


@dataclass(frozen=True)
class SolverSpecification:
    """One solver of a study with its options, and with its code if it is a user's own."""

    label: str
    """The solver's name and options, as the user wrote them."""
    identity: str
    """Text that is equal for two spellings of one solver with the same options, and changes with a user's code."""
    code: bytes | None = None
    """A user's file, or their pickled function. It travels with each run, so that workers need no shared disk."""
    file: Path | None = None
    """The user's Python file, if the solver is in one."""


@dataclass(frozen=True)
class PlannedRun:
    """One run that a study calls for: an instance, a solver and a seed."""

    instance: StudyInstance
    specification: SolverSpecification
    seed: int
    settings: dict[str, Any]
    """The limits and the goal: arguments of `solve` that are the same for every run."""

    @functools.cached_property
    def _digest(self) -> str:
        # A run that is limited by iterations gives the same answer on any number of workers.
        settings = self.settings | ({"workers": None} if self.settings["iterations"] else {})
        parts = [self.instance.kind.name, self.instance.content_hash, self.specification.identity, self.seed, settings]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]

    @property
    def title(self) -> str:
        """The title of the run's page."""
        return f"{self.instance.name}: {self.specification.label}, seed {self.seed}"

    def key(self, release: str) -> str:
        """The run's name in the journal, when made by that release of layerplan. The keys of 0.1.0 name no release."""
        return f"{self._digest}-{release}" if release else self._digest


def gather_instances(problems: Problems, changes: Mapping[str, ChangeValue]) -> list[StudyInstance]:
    """Load a study's problems, which must all be of one kind, and make the `changes` to each."""
    named: Iterable[tuple[str, Problem]]
    if isinstance(problems, Mapping):
        named = problems.items()
    else:
        named = ((name, load(path)) for name, path in _files(problems).items())
    instances = []
    for name, given in named:
        with naming(name):
            problem = apply_changes(cast(Any, given), changes)
        parameters = (problem.origin or {}).get("recipe")
        instance = StudyInstance(
            name=str(name),
            kind=kind_of(problem),
            content_hash=problem.content_hash(),
            pickled=pickle.dumps(problem),
            sources=problem.sources,
            parameters=parameters if isinstance(parameters, dict) else {},
        )
        instances.append(instance)
    if not instances:
        raise InputError("there are no instances; name some files, or a folder of them")
    first = instances[0]
    for other in instances:
        if other.kind is not first.kind:
            kinds = f"{quoted(first.name)} is a {first.kind.name} and {quoted(other.name)} a {other.kind.name}"
            raise InputError(f"{kinds}; compare one kind at a time")
    return instances


def _files(given: FilePath | Iterable[FilePath]) -> dict[str, Path]:
    """The problem files, each by the shortest name that tells it apart. A folder stands for the problem files in it."""
    found: dict[Path, Path] = {}
    for path in map(Path, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]):
        inside = sorted(x for x in path.iterdir() if x.suffix.lower() in PROBLEM_SUFFIXES) if path.is_dir() else [path]
        found |= {file.resolve(): file for file in inside}
    stems = Counter(path.stem for path in found.values())
    return {path.stem if stems[path.stem] == 1 else str(path): path for path in found.values()}


def gather_solvers(kind: Kind, solvers: Solvers, counted: bool) -> list[SolverSpecification]:
    """Check a study's solvers and work out their identities. `counted` says that it limits iterations, not time."""
    specifications: dict[str, SolverSpecification] = {}
    for solver in split_solvers(solvers) if isinstance(solvers, str) else solvers:
        chosen = resolve_solver(kind, solver, {})
        if counted:
            require_counting(chosen)
        label = solver if isinstance(solver, str) else chosen.name
        name = chosen.name
        code = file = None
        if not isinstance(chosen, BuiltInSolver):
            file = files_behind(solver)[0] if isinstance(solver, str) else None
            code = file.read_bytes() if file else cloudpickle.dumps(solver)
            imported = [module.read_bytes() for module in local_modules(file)] if file else []
            digest = hashlib.sha256(b"".join([code, *imported]))
            name = f"{digest.hexdigest()}:{name.rpartition(':')[2]}"  # the code's hash stands in for the file's path
        specification = SolverSpecification(label, json.dumps([name, chosen.settings], sort_keys=True), code, file)
        if specifications.setdefault(label, specification) is not specification:
            raise InputError(f"the solver {quoted(label)} is named twice; keep one, or rename a function")
    if not specifications:
        raise InputError("there are no solvers; name some, as in highs,grasp")
    return list(specifications.values())
