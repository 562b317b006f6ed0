"""The summary sentence and the tables of a study that compares solvers on a set of instances.

A run has decided its instance if it found a valid answer or proved that there is none.
"""

import statistics
from collections import Counter

from layerplan.reports.parts import Cell, Table, counted, shown
from layerplan.reports.prose import ITEM
from layerplan.reports.study.analysis import (
    FAULTS,
    TIE,
    ScoredRun,
    Study,
    grouped,
    mean_gap,
    mean_of,
    mean_proven_gap,
    median_time_to_target,
    success,
)

MOST_INSTANCE_ROWS = 200
"""The largest number of rows that the report shows in the table of instances."""
MOST_FAILURES = 5
"""The most reasons for failed runs that a summary gives."""
GAP_CAPTION = (
    "A cell is the mean gap to the best answer of any run, over the runs that have an answer. (3/6) means that only 3 "
    "of 6 runs decided their instance, “none” that no run did, and “infeasible” that they proved it to have no answer."
)


def _percent(share: float | None, decimals: int = 2) -> str | None:
    return None if share is None else f"{100 * share:.{decimals}f}"


def share_text(share: float) -> str:
    """Format a share of runs as a percentage to one decimal. It never rounds up to 100 or down to 0."""
    return f"{min(max(100 * share, 0.1), 99.9):.1f}" if 0 < share < 1 else f"{100 * share:.0f}"


def _seconds(seconds: float | None) -> str | None:
    """Format a time to three significant digits, without an exponent or trailing zeros."""
    return None if seconds is None else f"{float(f'{seconds:.3g}'):.9f}".rstrip("0").rstrip(".")


def verdict(study: Study) -> str:
    """The study's outcome: a line on the best solver and the next, and then a list of why any runs failed."""
    line = _best_solvers(study)
    if not study.is_current:
        line += f" These runs are from layerplan {study.release}; a new folder gives those of the one installed."
    failed = [run for run in study.runs if run.status in FAULTS]
    if failed:
        counts = Counter(f"{run.solver} ({run.status})" for run in failed)
        line += " Failed runs: " + ", ".join(f"{count} of {what}" for what, count in counts.items()) + "."
    reasons = Counter((run.solver, " ".join((run.reason or run.status).split())) for run in failed)
    commonest = reasons.most_common(MOST_FAILURES)
    items = [f"{ITEM}{solver}, {counted(count, 'run')}: {reason}" for (solver, reason), count in commonest]
    return "\n".join([line, *items])


def _best_solvers(study: Study) -> str:
    """Say which solver does best and which comes next, or that none decided anything."""

    def record(solver: str) -> str:
        runs = study.by_solver[solver]
        mean = mean_gap(runs)
        gap = "" if mean is None else f", on average {_percent(mean)}% from the best answer"
        return f"decided {sum(run.decided for run in runs):,} of {counted(len(runs), 'run')}{gap}"

    if all(run.status in FAULTS for run in study.runs):
        return "Every run failed."
    if not any(run.decided for run in study.runs):
        return "No solver decided any instance."
    first, *others = study.ranking()
    if not others:
        return f"{first} {record(first)}."
    second = others[0]
    if study.rounded_quality(first) == study.rounded_quality(second):
        return f"{first} and {second} tie on quality, with {first} no slower to the target: it {record(first)}."
    return f"{first} does best: it {record(first)}. Next is {second}, which {record(second)}."


def setting(study: Study) -> str:
    """What each solver was given, as in "6 workloads, 2 seeds and 1 s a run"."""
    limits = [f"{shown(study.settings['time_limit'])} s"] if study.settings["time_limit"] else []
    limits += [counted(study.settings["iterations"], "iteration")] if study.settings["iterations"] else []
    instances = counted(len(study.parameters_of), study.kind.name)
    return f"{instances}, with {counted(len(study.seeds), 'seed')} and {' or '.join(limits)} a run"


def _seed_spread(runs: list[ScoredRun]) -> float | None:
    """The standard deviation of the gap over seeds, averaged over instances."""
    gaps = ([run.gap for run in own if run.gap is not None] for own in grouped(runs, lambda x: x.instance).values())
    return mean_of(statistics.stdev(own) for own in gaps if len(own) > 1)


def summary(study: Study) -> Table:
    """Return the table that compares the solvers' success rates, gaps and times, with the best solver first."""
    columns = ["solver", "runs", "decided (%)", "proven (%)", "best (%)", "gap to best (%)", "± seeds"]
    columns += ["gap to bound (%)", "to target (s)", "longest (s)"]
    rows: list[list[Cell]] = []
    for solver in study.ranking():
        runs = study.by_solver[solver]
        proven = mean_of(run.status in ("optimal", "infeasible") for run in runs)
        best = mean_of(run.quality >= 1 - TIE for run in runs)
        shares = [share_text(share or 0) for share in (success(runs), proven, best)]
        gaps = [_percent(gap) for gap in (mean_gap(runs), _seed_spread(runs), mean_proven_gap(runs))]
        times = [_seconds(median_time_to_target(runs)), f"{max(run.seconds for run in runs):.2f}"]
        rows.append([solver, len(runs), *shares, *gaps, *times])
    caption = (
        "Decided: a valid answer in time, or a proof that there is none. Proven: optimal or infeasible. Best: equal to "
        "the best answer of any run. Gaps are means over the runs with an answer, and ± is their standard deviation "
        f"over seeds. To target: the median time to come within {100 * study.target:g}% of the best answer, if more "
        "than half of the runs did. A dash means that there is no such value."
    )
    return Table(f"Solvers on {setting(study)}", columns, rows, caption)


def _gap_cell(runs: list[ScoredRun]) -> str:
    """Format the mean gap, followed by (decided/all) if only some of the runs decided their instance."""
    decided = sum(run.decided for run in runs)
    gap = _percent(mean_gap(runs)) or ("infeasible" if decided else "none")
    return gap if decided in (0, len(runs)) else f"{gap} ({decided}/{len(runs)})"


def _gaps_by_solver(study: Study, runs: list[ScoredRun]) -> list[Cell]:
    by_solver = grouped(runs, lambda run: run.solver)
    return [_gap_cell(by_solver[solver]) for solver in study.solvers]


def by_value(study: Study, option: str) -> dict[float | str, list[ScoredRun]]:
    """Group the runs by the value of one of the instance generator's parameters. Numeric values are sorted."""
    values = {name: own[option] for name, own in study.parameters_of.items() if own.get(option) is not None}
    runs = [run for run in study.runs if run.instance in values]
    if all(type(value) in (int, float) for value in values.values()):
        return dict(sorted(grouped(runs, lambda run: values[run.instance]).items()))
    return grouped(runs, lambda run: str(values[run.instance]))


def sweep(study: Study, option: str) -> Table:
    """Return the table of each solver's mean gap for each value of one of the generator's parameters."""
    rows: list[list[Cell]] = [[value, *_gaps_by_solver(study, runs)] for value, runs in by_value(study, option).items()]
    return Table(f"Mean gap to the best answer (%) by {option}", [option, *study.solvers], rows, GAP_CAPTION)


def instances(study: Study) -> Table:
    """Return the table of each solver's mean gap on each instance, beside the best objective."""
    rows: list[list[Cell]] = []
    for name, runs in grouped(study.runs, lambda run: run.instance).items():
        best = max(runs, key=lambda run: run.quality)
        proven = any(run.status == "optimal" for run in runs)
        rows.append([name, best.objective, "yes" if proven else "no", *_gaps_by_solver(study, runs)])
    caption = f"Best is the best objective of any run, and proven says whether it is optimal. {GAP_CAPTION}"
    columns = ["instance", "best", "proven", *study.solvers]
    return Table("Mean gap to the best answer (%) by instance", columns, rows, caption)
