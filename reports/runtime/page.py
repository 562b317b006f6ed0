"""A run as a page: what was measured, beside what was planned.

A block is consecutive operators of a model that run in one go. It overruns if it takes longer than the workload states.
"""

from layerplan.api.loading import FilePath
from layerplan.reports.parts import counted
from layerplan.reports.prose import ITEM
from layerplan.reports.runtime import figures, tables
from layerplan.reports.runtime.timeline import timeline
from layerplan.reports.shell import Page, Tone, write_page
from layerplan.runtime.execution.measurements import Measurements

TONES: dict[str, Tone] = {"on time": "good", "late": "warning", "failed": "bad"}


def report_run(run: Measurements, path: FilePath, title: str = "Run") -> None:
    """Draw a run's measurements as one offline HTML file.

    Args:
        run: What `run` or an `Executor` measured.
        path: The file to write, which must end in `.html`.
        title: The page's heading.
    """
    write_page(run_page(run, title), path)


def run_page(run: Measurements, title: str) -> Page:
    """The page of a run. A run that was read from a file has no record of each job, and so fewer figures."""
    word, sentence = tables.verdict(run)
    footer = (
        "A response runs from a job's release until its outputs are ready. A miss is a job that was late, dropped or "
        "failed. An overrun is a run of a block that took longer than the workload states."
    )
    if run.chains:
        footer += " An age runs from the release of a chain's first job until an output that uses its data is ready."
    return Page(
        title=title,
        tone=TONES[word],
        status=word,
        message="\n".join([f"{sentence}.", _kinds_of_miss(run), *(ITEM + line for line in tables.failures(run))]),
        notes=run.notes,
        parts=[
            *([figures.history(run)] if run.misses or any(run.history.values()) else []),
            *figures.outcomes(run),
            figures.responses(run),
            *([timeline(run)] if run.recent else []),
            tables.task_table(run),
            *([tables.chain_table(run)] if run.chains else []),
            *([tables.level_table(run)] if run.levels else []),
            *([figures.levels(run)] if run.switches else []),
            *([tables.switch_table(run)] if run.switches else []),
            tables.block_table(run),
        ],
        footer=footer,
    )


def _kinds_of_miss(run: Measurements) -> str:
    """Say how the jobs missed, and how many runs of blocks overran."""
    counts = [tables.outcomes_of(task) for task in run.tasks]
    totals = {how: sum(own[how] for own in counts) for how in ("late", "dropped", "failed")}
    missed = ", ".join(f"{count:,} {how}" for how, count in totals.items() if count)
    overruns = sum(block.overruns for block in run.blocks)
    runs = counted(sum(block.runs for block in run.blocks), "run")
    sentences = [f"Misses: {missed}."] if missed else []
    return " ".join(sentences + ([f"A block overran in {overruns:,} of {runs}."] if overruns else []))
