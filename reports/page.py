"""Rendering a result as one HTML file that works offline."""

import functools
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from layerplan.api.checking import advice_on_changes, check
from layerplan.api.kinds import kind_of
from layerplan.api.loading import FilePath, load_result
from layerplan.core.fields import Problem
from layerplan.core.files.documents import Document
from layerplan.core.files.extensions import HTML, require_extension
from layerplan.core.files.output import require_writable, write_text
from layerplan.core.memory import without_collection
from layerplan.core.result import Result, Verdict
from layerplan.instances.scheduling.change_syntax import as_assignments
from layerplan.reports.parts import Figure, colour, shown
from layerplan.reports.views import verdict_line, view_of


def report(problem: Problem, result: Result | Document | FilePath, path: FilePath) -> Verdict:
    """Check a result, and draw it as one HTML file that works offline.

    Args:
        problem: The problem that `result` answers.
        result: A result or its file. An invalid one is drawn too, under the rules that it breaks.
        path: The HTML file to write.

    Returns:
        The checker's verdict.
    """
    saved = [] if isinstance(result, Result | dict) else [Path(result)]
    require_extension(Path(path), HTML)
    require_writable([Path(path)], [*problem.sources, *saved])
    result = load_result(problem, result)
    if result.solution is not None:
        verdict = check(problem, result)
    elif result.problem_hash in (None, problem.content_hash()):
        verdict = Verdict(None)
    else:
        advice = advice_on_changes(problem, result.set)
        stale = f"the result says {result.status} of a different problem; solve this one afresh"
        verdict = Verdict(None, [f"{stale}.{advice}" if advice else stale])
    with without_collection():
        write_text(Path(path), result_page(problem, result, verdict, title_of(problem)))
    return verdict


def title_of(problem: Problem) -> str:
    """The name of a problem's file, or else of its kind, with any changes that were made to it."""
    name = problem.sources[-1].name if problem.sources else kind_of(problem).name
    return f"{name} with {', '.join(as_assignments(problem.changes))}" if problem.changes else name


def result_page(problem: Problem, result: Result, verdict: Verdict, title: str, plotly_url: str | None = None) -> str:
    """The HTML of a checked result. With `plotly_url`, it loads Plotly from there and does not carry it."""
    if verdict.notes and result.problem_hash not in (None, problem.content_hash()):
        # Its figures and proofs are about another problem.
        result = type(result).model_construct(
            **{key: getattr(result, key) for key in (result.solution_key, "objective_name", *result.also_checked)}
        )
    result = result.model_copy(update={"objective": verdict.objective})
    if verdict.figures:  # an older result, or another tool's, states no tolerance
        result = type(result).model_validate(dict(result) | verdict.figures)
    view = view_of(result)
    drawable = verdict.objective is not None
    figures = view.figures(problem, result) + _progress(result) if drawable else []
    if result.solution is None and verdict.valid and hasattr(view, "figures_without_answer"):
        figures = view.figures_without_answer(problem, result)
    return render(
        "result.html",
        title=title,
        status=result.status if verdict.valid else "invalid",
        verdict=verdict_line(problem, result) if verdict.valid else "This result fails the check.",
        violations=verdict.violations,
        notes=result.notes + [note for note in verdict.notes if note not in result.notes],
        result=result,
        tables=view.tables(problem, result) if drawable else [],
        figures=figures,
        plotly_url=plotly_url,
    )


def _progress(result: Result) -> list[Figure]:
    """The figure of the incumbent and the bound against time, if the result has a trace."""
    if not result.trace:
        return []
    end = max(result.seconds or 0.0, result.trace[-1][0])
    lines = [
        {
            "name": name,
            "x": [at for at, _ in points] + [end],
            "y": [value for _, value in points] + [points[-1][1]],
            "mode": "lines",
            "line": {"shape": "hv", "color": colour(index)},
        }
        for index, (name, points) in enumerate([("best answer", result.trace), ("proven bound", result.bound_trace)])
        if points
    ]
    axes = {
        "xaxis": {"title": {"text": "seconds"}, "type": "log", "dtick": "D2", "minorloglabels": "complete"},
        "yaxis": {"title": {"text": "objective"}},
    }
    return [Figure("Objective and bound against time", lines, {"height": 300, **axes})]


def plotly_source() -> str:
    """Plotly's minified JavaScript, from its Python package."""
    return resources.files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8")


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("layerplan.reports"),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shown"] = shown
    environment.globals["plotly_source"] = plotly_source
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def render(template: str, **values: Any) -> str:
    """Fill in one of the Jinja templates in `reports/templates`."""
    return _templates().get_template(template).render(**values)
