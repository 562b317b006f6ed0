"""`layerplan.govern`, which replays a trace and saves the result and its report."""

from collections.abc import Mapping
from pathlib import Path

from layerplan.api.loading import FilePath
from layerplan.core.files.documents import Document
from layerplan.core.files.extensions import HTML, JSON, require_extension
from layerplan.core.files.output import require_writable, write_text
from layerplan.core.result import Result
from layerplan.reports.governor.view import page
from layerplan.reports.shell import write_page
from layerplan.runtime.governor.replay.levels import ladder_in, read_ladder
from layerplan.runtime.governor.replay.simulation import Replay, replay
from layerplan.runtime.governor.replay.trace import read_trace


def govern(
    levels: FilePath | Result | Document,
    trace: FilePath,
    *,
    columns: Mapping[str, str] | None = None,
    power_budget: float | None = None,
    interval: float | None = None,
    overload_cost: float | None = None,
    switch_cost: float | None = None,
    output: FilePath | None = None,
    report: FilePath | None = None,
) -> Replay:
    """Replay a CSV trace or a tegrastats log through the governor and three simpler rules.

    `levels` is the result of a plan with a ladder, a file of that or of written levels, or such a file's content.
    `columns` maps the trace's own columns, as in `{"compute": "cpu_pct/100"}`. `power_budget` is in watts.
    `interval` replaces the trace's times with even ones so many seconds apart. `overload_cost` and `switch_cost` take
    the place of those in `levels`. `output` is a JSON file to save the result in, and `report` an HTML file to draw.
    """
    output_path = None if output is None else Path(output)
    report_path = None if report is None else Path(report)
    require_extension(output_path, JSON)
    require_extension(report_path, HTML)
    if isinstance(levels, Result | dict):
        require_writable([output_path, report_path], [Path(trace)])
        document = levels.model_dump(mode="json") if isinstance(levels, Result) else levels
        ladder = ladder_in(document, overload_cost, switch_cost)
    else:
        require_writable([output_path, report_path], [Path(trace), Path(levels)])
        ladder = read_ladder(Path(levels), overload_cost, switch_cost)
    played = replay(ladder, read_trace(Path(trace), columns or {}, power_budget, interval))
    if output_path:
        write_text(output_path, played.to_json() + "\n")
    if report_path:
        write_page(page(played, f"The governor on {Path(trace).name}"), report_path)
    return played
