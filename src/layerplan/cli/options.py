"""Arguments and options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from layerplan.core.files.extensions import HTML, JSON, Content, require_extension


def extension_check(content: Content) -> Callable[[Path | None], Path | None]:
    """Return a callback for an output option. Before any work, it refuses an extension that does not suit `content`."""

    def checked(path: Path | None) -> Path | None:
        require_extension(path, content)
        return path

    return checked


ProblemFile = Annotated[Path, Argument(metavar="PROBLEM", help="The problem's YAML or JSON file.")]
ResultFile = Annotated[Path, Argument(metavar="RESULT", help="A result as JSON, ours or another tool's.")]

Solver = Annotated[
    str,
    Option(
        metavar="NAME", help="A solver, with any options as in highs:warm_start=true, or your own as mine.py:solve."
    ),
]
TimeLimit = Annotated[float | None, Option(metavar="SECONDS", help="Wall time for the whole solve.  [default: 5]")]
Seed = Annotated[int, Option(metavar="N", help="The same seed and --iterations give the same answer.")]
Iterations = Annotated[
    int | None, Option(metavar="N", help="Stop after N iterations, in place of the default time limit.")
]
Workers = Annotated[int | None, Option(metavar="N", help="Cores to use.  [default: all available]")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON, and nothing else.")]
SavedResult = Annotated[
    Path | None,
    Option("-o", "--output", metavar="FILE.json", callback=extension_check(JSON), help="Save the result as JSON."),
]
SavedReport = Annotated[
    Path | None, Option("--report", metavar="FILE.html", callback=extension_check(HTML), help="Draw the result.")
]
Objective = Annotated[str | None, Option(metavar="NAME", help="What to optimise, if not the default.")]
PerJob = Annotated[bool, Option("--per-job", help="Give each job in the hyperperiod its own devices and starts.")]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME.KEY=VALUE", help="Change a task, device or chain, as in gpu.speed=0.8. Repeatable."),
]
Formulation = Annotated[
    str | None, Option(metavar="NAME", help="The MIP's form for highs: compact or hyperperiod.  [default: compact]")
]


def given(**options: object) -> dict[str, Any]:
    """Return the options that are not None, so that the Python API's defaults apply to the others."""
    return {key: value for key, value in options.items() if value is not None}
