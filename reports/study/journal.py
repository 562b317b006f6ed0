"""The journal of a study's finished runs, from which an interrupted study resumes."""

import codecs
import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from layerplan.core.errors import InputError
from layerplan.core.files.output import write_text
from layerplan.reports.study.execution import RunOutput, RunSummary

JOURNAL_FILE = "journal.jsonl"
RUNS_FOLDER = "runs"
OPENING = b'{"version": 1, "key": '
"""How every line of the journal begins."""


class StudyJournal:
    """A file with one JSON line for each finished run. `finished` holds their summaries by key.

    A run's line is added after its files are written, so a run that has a line is complete.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / JOURNAL_FILE
        self.finished: dict[str, RunSummary] = {}
        try:
            text = self.path.read_bytes() if self.path.exists() else b""
        except OSError as error:
            raise InputError(f"{self.path}: cannot be read: {error.strerror}") from None
        self._ends_mid_line = bool(text) and not text.endswith(b"\n")
        summary = TypeAdapter(RunSummary)
        for number, line in enumerate(text.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
            try:
                if entry := _entry(line):
                    self.finished[entry["key"]] = summary.validate_python(entry)
            except ValueError:
                fix = "remove that line, or choose another folder"
                raise InputError(f"{self.path}: line {number} is not a run that this layerplan reads; {fix}") from None

    def releases(self) -> list[str]:
        """The releases of layerplan that made the runs, the latest first. A run's key is `DIGEST-RELEASE`."""
        return list(dict.fromkeys(key.partition("-")[2] for key in reversed(self.finished)))

    def add(self, key: str, output: RunOutput) -> None:
        """Save a run's result and page, and then record the run as finished."""
        for suffix, text in ("json", output.result), ("html", output.page):
            if text is not None:
                write_text(self.folder / RUNS_FOLDER / f"{key}.{suffix}", text)
        line = json.dumps({"version": 1, "key": key, **vars(output.summary)})
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="ascii") as file:
                file.write(f"\n{line}\n" if self._ends_mid_line else f"{line}\n")
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written: {error.strerror}") from None
        self.finished[key] = output.summary
        self._ends_mid_line = False


def _entry(line: bytes) -> dict[str, Any] | None:
    """Parse one line. Returns None for one that a kill or a power cut left unfinished, so its run is done again."""
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        # A power cut can leave zero bytes, and a kill leaves a line that begins as every line does.
        if b"\0" in line or OPENING.startswith(line.strip(b" \t")[: len(OPENING)]):
            return None
        raise ValueError from None
    if not isinstance(entry, dict) or entry.get("version") != 1 or not isinstance(entry.get("key"), str):
        raise ValueError
    return entry
