"""A result as one HTML file that works offline."""

from dataclasses import replace
from pathlib import Path

from layerplan.api.checking import advice_on_changes, check
from layerplan.api.loading import FilePath, load_result, read_result
from layerplan.core.fields import Problem
from layerplan.core.files.documents import Document, naming
from layerplan.core.memory import gc_paused
from layerplan.core.result import Result, Verdict
from layerplan.reports.figures.plot import LOG_TIME, Plot, curve, line_keys
from layerplan.reports.prose import ITEM
from layerplan.reports.saved import SAVED_KINDS, saved_page
from layerplan.reports.shell import Page, Part, Tone, require_page_path, write_page
from layerplan.reports.titles import title_of
from layerplan.reports.views import verdict_line, view_of

MOST_VIOLATIONS = 100
"""The most broken rules that the page of an invalid result lists."""
TONES: dict[str, Tone] = {"optimal": "good", "feasible": "good", "unknown": "warning", "infeasible": "bad"}


def report(problem: Problem, result: Result | Document | FilePath, path: FilePath) -> Verdict:
    """Check a result, and draw it as one HTML file that works offline.

    Args:
        problem: The problem that `result` answers.
        result: A result or its file. An invalid one is drawn too, under the rules that it breaks. What `run`,
            `simulate` or `sweep` saved is drawn as well, and has nothing to check.
        path: The HTML file to write.

    Returns:
        The checker's verdict.
    """
    saved = [] if isinstance(result, Result | dict) else [Path(result)]
    require_page_path(path, [*problem.sources, *saved])
    with gc_paused():
        if saved:
            with naming(saved[0]):
                page, verdict = _page_of(problem, read_result(problem, saved[0]))
        else:
            assert isinstance(result, Result | dict)
            page, verdict = _page_of(problem, result)
        write_page(page, path)
    return verdict


def _page_of(problem: Problem, given: Result | Document) -> tuple[Page, Verdict]:
    """The page of a result or of another command's saved output, with the checker's verdict."""
    if isinstance(given, dict) and given.get("kind") in tuple(SAVED_KINDS):  # a damaged kind may be unhashable
        return saved_page(problem, given), Verdict(None)
    result = load_result(problem, given)
    if result.solution is not None:
        verdict = check(problem, result)
    elif result.problem_hash in (None, problem.content_hash()):
        verdict = Verdict(None)
    else:
        advice = advice_on_changes(problem, result.set)
        stale = f"the result says {result.status} of a different problem; solve this one afresh"
        verdict = Verdict(None, [f"{stale}.{advice}" if advice else stale])
    return result_page(problem, result, verdict, title_of(problem)), verdict


def result_page(problem: Problem, result: Result, verdict: Verdict, title: str) -> Page:
    """The page of a checked result."""
    if verdict.notes and result.problem_hash not in (None, problem.content_hash()):
        # The result's bound, status and traces are about another problem, so keep only what the checker has read.
        result = type(result).model_construct(
            **{key: getattr(result, key) for key in (result.solution_key, "objective_name", *result.also_checked)}
        )
    result = result.model_copy(update={"objective": verdict.objective})
    if verdict.figures:  # an older result, or another tool's, states no tolerance
        result = type(result).model_validate(dict(result) | verdict.figures)
    view = view_of(result)
    parts: list[Part] = []
    if verdict.objective is not None:
        parts = [*view.parts(problem, result), *_progress(result)]
    elif result.solution is None and verdict.valid and hasattr(view, "figures_without_answer"):
        parts = view.figures_without_answer(problem, result)
    page = Page(
        title=title,
        tone=TONES[result.status],
        status=result.status,
        message=_message(problem, result) if verdict.valid else _violations(verdict),
        notes=list(dict.fromkeys([*result.notes, *verdict.notes])),
        parts=parts,
        footer=_provenance(result),
    )
    return page if verdict.valid else replace(page, tone="bad", status="invalid")


def _message(problem: Problem, result: Result) -> str:
    """The verdict, and whatever the view has found out beyond it."""
    view = view_of(result)
    line = verdict_line(problem, result)
    if result.solution is not None and hasattr(view, "finding"):
        first, _, rest = line.partition("\n")
        return f"{first}\n{view.finding(problem, result)}\n{rest}"
    return line


def _violations(verdict: Verdict) -> str:
    listed = verdict.violations[:MOST_VIOLATIONS]
    more = len(verdict.violations) - len(listed)
    items = [*listed, f"and {more:,} more, which `check --json` lists"] if more else listed
    return "\n".join(["This result fails the check.", *(ITEM + item for item in items)])


def _provenance(result: Result) -> str:
    """Which solver made the result, how quickly, and with which options."""
    if not result.solver:
        return ""
    finder = f" (found by {result.found_by})" if result.found_by not in (None, result.solver) else ""
    seconds = [] if result.seconds is None else [f"{result.seconds:.3g} s"]
    options = [f"{key} {value}" for key, value in result.options.items()]
    return ", ".join([f"Solver {result.solver}{finder}", *seconds, *options]) + "."


def _progress(result: Result) -> list[Plot]:
    """The figure of the incumbent and the bound against time, if the result has a trace."""
    if not result.trace:
        return []
    end = max(result.seconds or 0.0, result.trace[-1][0])
    traces = {"best answer": result.trace} | ({"proven bound": result.bound_trace} if result.bound_trace else {})
    legend = line_keys(traces)
    lines = [
        curve(legend, series, *zip(*points, (end, points[-1][1]), strict=True), steps=True)
        for series, points in enumerate(traces.values())
    ]
    plot = Plot(
        title="Objective and bound against time",
        legend=legend,
        traces=lines,
        x_title="solve time (s)",
        y_title=f"objective ({result.objective_name})",
        layout={"xaxis": LOG_TIME},
        height=200,
        is_small=True,
    )
    return [plot]
