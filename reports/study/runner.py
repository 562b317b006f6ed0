"""`compare`: a study that runs each solver on each instance with each seed, and reports on them."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from layerplan.api.loading import FilePath
from layerplan.api.solving import DEFAULT_TIME_LIMIT, SolveLimits, split_goal
from layerplan.core.errors import InputError, unknown
from layerplan.core.fields import ChangeValue
from layerplan.core.files.extensions import FOLDER, require_extension
from layerplan.core.files.output import require_writable
from layerplan.core.processes.jobs import kill_idle
from layerplan.core.validation import validated
from layerplan.reports.study.analysis import Study
from layerplan.reports.study.cluster import execute_on_cluster
from layerplan.reports.study.design import PlannedRun, Problems, Solvers, gather_instances, gather_solvers
from layerplan.reports.study.execution import RunRequest, execute, this_release
from layerplan.reports.study.journal import JOURNAL_FILE, StudyJournal
from layerplan.reports.study.publishing import PUBLISHED_FILES, publish

MOST_RUNS = 1_000_000
"""The largest number of runs in a study, counted as seeds × instances × solvers."""


class _StudySettings(SolveLimits):
    """The numeric arguments of `compare`, validated."""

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
    changes: Mapping[str, ChangeValue] | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    **goal: Any,
) -> Study:
    """Run each solver on each problem with each seed, and write a report, `index.html`, into `folder`.

    Args:
        problems: Files, folders of them, or problems by name. All must be of one kind.
        solvers: Names with options, such as `"highs,grasp:preset=published"`, or your own functions.
        folder: Where the study is kept. Runs that it already holds are not repeated.
        time_limit: Seconds for each run.
        iterations: Counted work for each run, which makes the study repeatable.
        workers: Threads for each run. The default is one for each core.
        seed: The first seed.
        seeds: How many seeds there are, counting up from `seed`.
        target: A run has reached the target once it is within this percentage of the best answer of any run.
        cluster: The address of a Dask scheduler, to run on its workers.
        changes: Changes to make to every workload or plan, as `apply_changes` takes them.
        on_progress: Called with how many runs are finished, and how many there are.
        **goal: What to optimise, as for `solve`.

    Returns:
        The study, whose `runs` hold each run's figures.
    """
    given = {"time_limit": time_limit, "iterations": iterations, "workers": workers, "seed": seed, "seeds": seeds}
    checked = validated(_StudySettings, given | {"target": target})
    folder = Path(folder)
    instances = gather_instances(problems, changes or {})
    kind = instances[0].kind
    checked_goal, left_over = split_goal(kind, goal)
    if left_over:
        raise InputError(unknown("option", next(iter(left_over)), kind.goal.model_fields))
    specifications = gather_solvers(kind, solvers, counted=bool(iterations))
    inputs = [path for instance in instances for path in instance.sources] + [x.file for x in specifications if x.file]
    require_extension(folder, FOLDER)
    require_writable([folder / name for name in (JOURNAL_FILE, *PUBLISHED_FILES)], inputs)

    settings = {
        "time_limit": checked.time_limit or (None if iterations else DEFAULT_TIME_LIMIT),
        "iterations": checked.iterations,
        "workers": checked.workers,
    } | checked_goal.model_dump(exclude_defaults=True)
    if checked.seeds * len(instances) * len(specifications) > MOST_RUNS:
        raise InputError(f"that makes more than {MOST_RUNS:,} runs, which is the limit; take fewer seeds or instances")
    # Solvers take turns, so that a machine whose speed drifts favours none.
    planned_runs = [
        PlannedRun(instance, specification, number, settings)
        for number in range(checked.seed, checked.seed + checked.seeds)
        for instance in instances
        for specification in specifications
    ]
    journal = StudyJournal(folder)
    release = _release_to_report(journal, planned_runs)
    _finish_runs({planned.key(release): planned for planned in planned_runs}, journal, cluster, on_progress)
    study = Study(planned_runs, journal.finished, checked_goal.sense, checked.target / 100, release)
    publish(study, folder)
    return study


def _release_to_report(journal: StudyJournal, planned_runs: list[PlannedRun]) -> str:
    """The latest release of layerplan that finished all the runs, or else the installed one. Reports never mix them."""
    for release in journal.releases():
        if all(planned.key(release) in journal.finished for planned in planned_runs):
            return release
    return this_release()


def _finish_runs(
    by_key: dict[str, PlannedRun],
    journal: StudyJournal,
    cluster: str | None,
    on_progress: Callable[[int, int], None] | None,
) -> None:
    """Do the runs that the journal lacks, and add each to it as it ends."""
    requests = {key: _request_for(planned) for key, planned in by_key.items() if key not in journal.finished}
    if cluster and requests:
        outputs = execute_on_cluster(requests, cluster)
    else:
        outputs = ((key, execute(request)) for key, request in requests.items())
    done_before = len(by_key) - len(requests)
    show_progress = on_progress or (lambda *_: None)
    try:
        show_progress(done_before, len(by_key))
        for count, (key, output) in enumerate(outputs, done_before + 1):
            journal.add(key, output)
            show_progress(count, len(by_key))
    finally:
        kill_idle(execute.__module__)


def _request_for(planned: PlannedRun) -> RunRequest:
    return RunRequest(planned.title, planned.instance.pickled, planned.specification, planned.seed, planned.settings)
