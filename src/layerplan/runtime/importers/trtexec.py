"""Reads the output of TensorRT's trtexec: the JSON of --exportProfile, or a log with the table of --dumpProfile."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from layerplan.core.errors import InputError, quoted
from layerplan.core.files.documents import naming
from layerplan.core.files.text import read_text
from layerplan.runtime.importers.options import ImportOptions
from layerplan.runtime.importers.profile import (
    DeviceProfile,
    Duration,
    checked_against_total,
    log_lines,
    parse_json,
    pooled,
)
from layerplan.runtime.importers.tensorrt_log import read_build_log
from layerplan.runtime.importers.tensorrt_names import interpret

HOST = "gpu"
"""The default fallback device, which runs the layers that an accelerator cannot."""
EXPECTED = "the file of `trtexec --exportProfile=FILE`, or the log of `trtexec --dumpProfile`"
TITLE = re.compile(r"=== Profile(?: \((\d{1,12}) iterations ?\))?")
SEVERITY = re.compile(r"\[([IVWEF])\](?: |$)")
FIGURE = re.compile(r"\d{1,15}\.\d{1,9}")


@dataclass(frozen=True)
class _Item:
    """One entry of the JSON file, with trtexec's own keys."""

    name: str | None = None
    averageMs: Duration | None = None  # noqa: N815
    percentage: Duration | None = None


_Interpreter = Callable[[list[tuple[str, float]], float | None], DeviceProfile]
"""A function that makes a profile from a file's (label, mean) pairs and its total."""


def read(path: Path, device: str, options: ImportOptions, *, from_script: bool = False) -> DeviceProfile:
    """Read a profile. The log of a JSON profile is the file beside it that ends in .log.

    `from_script` says that the log comes from the time.sh script of `layerplan split`, which also captures stderr.
    """

    def interpreter(log: str) -> _Interpreter:
        build = read_build_log(log, has_stderr=from_script)
        return lambda timed, total: interpret(timed, total, device, build, options.assume_dla)

    text = read_text(path)
    if re.match(r"\s*(\{|\[\s*[{\]])", text):  # JSON. A bare "[" is not enough, as a log's timestamp starts with one.
        return _read_json(text, interpreter(_log_beside(path)))
    lines = log_lines(text)
    titles = [index for index, line in enumerate(lines) if TITLE.search(line)]
    if not titles:
        raise InputError(f'has no line "=== Profile"; give {EXPECTED}')
    tables: dict[int, DeviceProfile] = {}  # by the line number of the title
    # Each table's build log is the text between the title before it and its own.
    for since, title in itertools.pairwise([0, *titles]):
        tables[title + 1] = _read_table(lines, title, interpreter("\n".join(lines[since:title])))
    return pooled(tables)


def _log_beside(path: Path) -> str:
    log = path.with_suffix(".log")
    with naming(log):
        return read_text(log) if log != path and log.is_file() and log.stat().st_size else ""


def _read_json(text: str, profile_of: _Interpreter) -> DeviceProfile:
    """Read the JSON form. It states no total, so that is worked out from the largest row's percentage."""
    timed = []
    shares = []
    for index, item in enumerate(parse_json(list[_Item], text, EXPECTED)):
        if item.name is None and index == 0:  # the count of runs
            continue
        if not item.name or item.averageMs is None:
            raise InputError(f'item {index}: has no "name" with an "averageMs"; give {EXPECTED}')
        timed.append((item.name, item.averageMs))
        shares.append((item.percentage or 0, item.averageMs))
    if not timed:
        raise InputError("times no layer; run trtexec again with --separateProfileRun and without --useCudaGraph")
    share, time = max(shares)
    return checked_against_total(profile_of(timed, 100 * time / share if share else None), rounding=0, line=1)


def _read_table(lines: list[str], title: int, profile_of: _Interpreter) -> DeviceProfile:
    """Read the table under the line with the index `title`, up to its Total.

    Up to TensorRT 8.5 the name comes first, and since 8.6 last. Since 8.4 a median follows the average.
    """
    match = TITLE.search(lines[title])
    assert match
    runs = int(match[1] or 0)
    body = _messages(lines, title, match.start())
    _, header = next(body, (0, ""))
    if "Layer" not in header or "Avg." not in header:
        raise InputError(f"line {title + 1}: no header with Layer and Avg. follows; give {EXPECTED}")
    count = 4 if "Median" in header else 3  # of the figures in a row
    name_first = header.startswith("Layer")
    timed: list[tuple[str, float]] = []
    for line, text in body:
        words = text.rsplit(None, count) if name_first else text.split(None, count)
        name = words.pop(0 if name_first else -1)
        if len(words) != count or not all(map(FIGURE.fullmatch, words)):
            raise InputError(
                f"line {line}: {quoted(text)} is not a name with {count} figures, and no Total came before it; "
                "give the whole profile, with no line wrapped"
            )
        # The figures left in `words` are the time of all runs, the average, perhaps the median, and the percentage.
        mean, rounding = _mean(words[0], words[1], runs)
        if name == "Total" and float(words[-1]) == 100 and timed:
            return checked_against_total(profile_of(timed, mean), rounding, title + 1)
        timed.append((name, mean))
    raise InputError(f"line {title + 1}: this profile ends before its Total; give the whole log")


def _messages(lines: list[str], title: int, indent: int) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each line after the title, without log prefixes or interleaved log messages.

    `indent` is the column at which the title starts, and so the width of any prefix.
    """
    prefixed = SEVERITY.search(lines[title], 0, indent)
    for index in range(title + 1, len(lines)):
        line = lines[index]
        if not prefixed:
            text = line[indent if lines[title][:indent].strip() else 0 :]
        elif severity := SEVERITY.search(line):
            text = line[severity.end() :] if severity[1] == "I" else ""
        else:  # some versions prefix only the first line of a message
            text = line
        text = text.strip()
        if text and not text.startswith("[TRT]"):
            yield index + 1, text


def _mean(total: str, average: str, runs: int) -> tuple[float, float]:
    """Return a row's mean time and a bound on its rounding error, in milliseconds.

    TensorRT 7 rounds averages to 0.01 ms, so many layers show as 0. The total, which is printed to within 0.005 ms, is
    therefore divided by the runs wherever that is more precise and agrees with the average.
    """
    rounding = 0.5 * 10.0 ** -len(average.partition(".")[2])
    if runs and 0.005 / runs < rounding and abs(float(total) / runs - float(average)) <= 2 * rounding:
        return float(total) / runs, rounding
    return float(average), rounding
