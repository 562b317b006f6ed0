"""How a command hands over its result: first to the files that were asked for, and then to the terminal."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from layerplan.core.files.output import write_text


class JsonResult(Protocol):
    """Anything that a command can save with `-o` or print with `--json`."""

    def to_json(self) -> str:
        """Return the content of its file."""


def save_and_print(
    result: JsonResult,
    *,
    output: Path | None,
    report: Path | None,
    as_json: bool,
    write_report: Callable[[Path], object],
    print_summary: Callable[[], None],
) -> None:
    """Save the result to `output` and its HTML page to `report`, and then print it as JSON or as a summary.

    The files come first, so that they are written even if standard output is a closed pipe. The result is printed even
    if saving fails, so that a full disk does not lose the answer.
    """
    try:
        if output:
            write_text(output, result.to_json() + "\n")
        if report:
            write_report(report)
    finally:
        if as_json:
            print(result.to_json())
        else:
            print_summary()
