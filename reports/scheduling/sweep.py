"""A sweep's verdict, its table and its page.

A sweep solves a workload for each combination of values of some keys, such as `detector.rate`. A point is one
combination. Its margin is the factor by which all times may grow, so it fits from a margin of 1 on.
"""

from layerplan.api.loading import FilePath
from layerplan.instances.scheduling.change_syntax import as_assignments
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.sweep import Sweep
from layerplan.reports.parts import Cell, Table, counted
from layerplan.reports.scheduling.sweep_figures import sweep_figures
from layerplan.reports.scheduling.sweep_points import answer, fits, limit_text, margin_text, value_text, varied_keys
from layerplan.reports.shell import Page, write_page
from layerplan.reports.titles import title_of

MOST_NOTES = 5
"""The most points whose reasons are shown. The JSON has them all."""


def report_sweep(workload: Workload, sweep: Sweep, path: FilePath) -> None:
    """Draw a sweep as one HTML file that works offline: a curve for one key, and a heat map for two.

    Args:
        workload: The workload that was swept.
        sweep: What `sweep` returned.
        path: The HTML file to write.
    """
    write_page(sweep_page(workload, sweep), path, workload.sources)


def sweep_page(workload: Workload, sweep: Sweep) -> Page:
    """The page of a workload's sweep."""
    options = ", ".join(f"{key} {value}" for key, value in sweep.options.items())
    return Page(
        title=f"What if? {title_of(workload)}",
        tone="good" if any(map(fits, sweep.points)) else "warning",
        message=sweep_verdict(sweep),
        notes=sweep_notes(sweep),
        parts=[*sweep_figures(sweep, workload.unit), sweep_table(sweep)],
        footer=f"The sweep took {sweep.seconds:.3g} s. For each point: {options}.",
    )


def sweep_verdict(sweep: Sweep) -> str:
    """The sentences that say how many points fit, and which has the widest margin."""
    fitting = list(filter(fits, sweep.points))
    varied = varied_keys(sweep)
    fixed = {key: values[0] for key, values in sweep.values.items() if key not in varied}
    opening = f"With {', '.join(as_assignments(fixed))}: " if fixed else ""
    verb = "fits" if len(fitting) == 1 else "fit"
    line = f"{opening}{len(fitting):,} of {counted(len(sweep.points), 'point')} {verb}"
    if per_job := sum(point.per_job for point in fitting):
        line += f", {per_job:,} of them only with --per-job"
    if undecided := sum(point.status == "unknown" for point in sweep.points):
        line += f". For {undecided:,}, no schedule was found and none was ruled out"
    best = max(sweep.points, key=lambda point: point.margin or 0.0, default=None)
    if best is None or best.margin is None:
        return f"{line}."
    where = ", ".join(as_assignments({key: best.set[key] for key in varied}))
    return f"{line}. The widest margin is {margin_text(best.margin)}, at {where}."


def sweep_notes(sweep: Sweep) -> list[str]:
    """Say whether the sweep was stopped, and give the points' reasons, each once."""
    by_reason: dict[str, list[str]] = {}
    for point in sweep.points:
        if point.reason:
            by_reason.setdefault(point.reason, []).append(", ".join(as_assignments(point.set)))
    notes = [
        f"At {first}{f' and {len(others):,} more' if others else ''}: {reason}"
        for reason, (first, *others) in list(by_reason.items())[:MOST_NOTES]
    ]
    if len(sweep.points) < sweep.size:
        notes.insert(0, f"The sweep was stopped after {len(sweep.points):,} of its {sweep.size:,} points.")
    return notes


def sweep_table(sweep: Sweep) -> Table:
    """One row for each point."""
    keys = varied_keys(sweep)
    rows: list[list[Cell]] = [
        [
            *(value_text(point.set[key]) for key in keys),
            answer(point),
            margin_text(point.margin),
            margin_text(point.periodic_margin),
            limit_text(point),
        ]
        for point in sweep.points
    ]
    caption = (
        "The margin is the factor by which all times can grow, and a point fits from 1 on. "
        "Each is the widest that was found, so a longer --time-limit may raise it."
    )
    columns = [*keys, "fits", "margin", "strictly periodic", "limit"]
    misses = frozenset(place for place, point in enumerate(sweep.points) if not fits(point))
    return Table("Points", columns, rows, caption, ends_in_text=True, marked=misses)
