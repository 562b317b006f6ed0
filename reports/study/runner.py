"""Run each solver on each instance with each seed, and report."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from layerplan.api.loading import FilePath
from layerplan.api.solving import DEFAULT_TIME_LIMIT, Limits, split_goal
from layerplan.core.errors import InputError, unknown
from layerplan.core.files.extensions import FOLDER, require_extension
from layerplan.core.files.output import require_writable
from layerplan.core.processes.jobs import kill_idle
from layerplan.core.validation import validated
from layerplan.reports.study.analysis import Study
from layerplan.reports.study.attempt import Order, attempt, this_release
from layerplan.reports.study.cluster import attempt_on_cluster
from layerplan.reports.study.design import Problems, Solvers, Trial, gather_entrants, gather_instances
from layerplan.reports.study.journal import JOURNAL_FILE, Journal
from layerplan.reports.study.publishing import PUBLISHED_FILES, publish

MOST_RUNS = 1_000_000


class _Protocol(Limits):
    seeds: Annotated[int, Field(gt=0, le=100_000)]
    target: Annotated[float, Field(ge=0, allow_inf_nan=False)]


def compare(
    problems: Problems,
    solvers: Solvers,
    folder: FilePath,
    *,
    time_limit: float | None = None,
    iterations: int | None = None,
    workers: int | None = None,
    seed: int = 0,
    seeds: int = 1,
    target: float = 1.0,
    cluster: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    **goal: Any,
) -> Study:
    """Compare `solvers` on files, folders of them, or problems by name. Runs that `folder` already holds are kept.

    The seeds count up from `seed`. A run has reached the target once it is within `target` percent of the best answer
    that any run found. `on_progress` is told how many runs are finished, and how many there are.
    """
    given = {"time_limit": time_limit, "iterations": iterations, "workers": workers, "seed": seed, "seeds": seeds}
    protocol, folder = validated(_Protocol, given | {"target": target}), Path(folder)
    instances = gather_instances(problems)
    kind = instances[0].kind
    aim, left_over = split_goal(kind, goal)
    for key in left_over:
        raise InputError(unknown("option", key, kind.goal.model_fields))
    entrants = gather_entrants(kind, solvers, counted=bool(iterations))
    inputs = [path for instance in instances for path in instance.sources] + [x.file for x in entrants if x.file]
    require_extension(folder, FOLDER)
    require_writable([folder / name for name in (JOURNAL_FILE, *PUBLISHED_FILES)], inputs)

    settings = {
        "time_limit": protocol.time_limit or (None if iterations else DEFAULT_TIME_LIMIT),
        "iterations": protocol.iterations,
        "workers": protocol.workers,
    } | aim.model_dump(exclude_defaults=True)
    if protocol.seeds * len(instances) * len(entrants) > MOST_RUNS:
        raise InputError(f"that makes more than {MOST_RUNS:,} runs, which is the limit; take fewer seeds or instances")
    # Solvers take turns, so that a machine whose speed drifts favours none.
    trials = [
        Trial(instance, entrant, number, settings)
        for number in range(protocol.seed, protocol.seed + protocol.seeds)
        for instance in instances
        for entrant in entrants
    ]
    journal = Journal(folder)
    # One report never mixes releases. An earlier one's study is shown if it is whole, and is otherwise run afresh.
    whole = (x for x in journal.releases() if all(trial.key(x) in journal.finished for trial in trials))
    release = next(whole, this_release())
    by_key = {trial.key(release): trial for trial in trials}
    orders = {key: _order(trial) for key, trial in by_key.items() if key not in journal.finished}
    finished = (
        attempt_on_cluster(orders, cluster) if cluster and orders else ((k, attempt(x)) for k, x in orders.items())
    )
    done, tell = len(by_key) - len(orders), on_progress or (lambda *_: None)
    try:
        tell(done, len(by_key))
        for count, (key, outcome) in enumerate(finished, done + 1):
            journal.add(key, outcome)
            tell(count, len(by_key))
    finally:
        kill_idle(attempt.__module__)
    study = Study(trials, journal.finished, aim.sense, protocol.target / 100, release)
    publish(study, folder)
    return study


def _order(trial: Trial) -> Order:
    title = f"{trial.instance.name}: {trial.entrant.label}, seed {trial.seed}"
    return Order(title, trial.instance.pickled, trial.entrant, trial.seed, trial.settings)
