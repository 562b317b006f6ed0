"""A study's folder. A run is finished once its line is in the journal, which happens after its files are written."""

import codecs
import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from layerplan.core.errors import InputError
from layerplan.core.files.output import write_text
from layerplan.reports.study.attempt import Attempt, Summary

JOURNAL_FILE, RUNS_FOLDER = "journal.jsonl", "runs"
OPENING = b'{"version": 1, "key": '


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / JOURNAL_FILE
        self.finished: dict[str, Summary] = {}
        try:
            text = self.path.read_bytes() if self.path.exists() else b""
        except OSError as error:
            raise InputError(f"{self.path}: cannot be read: {error.strerror}") from None
        self._torn = bool(text) and not text.endswith(b"\n")
        summary = TypeAdapter(Summary)
        for number, line in enumerate(text.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
            try:
                if entry := _entry(line):
                    self.finished[entry["key"]] = summary.validate_python(entry)
            except ValueError:
                fix = "remove that line, or choose another folder"
                raise InputError(f"{self.path}: line {number} is not a run that this layerplan reads; {fix}") from None

    def releases(self) -> list[str]:
        """Those of layerplan that made its runs, the last one first."""
        return list(dict.fromkeys(key.partition("-")[2] for key in reversed(self.finished)))

    def add(self, key: str, attempt: Attempt) -> None:
        for suffix, text in ("json", attempt.result), ("html", attempt.page):
            if text is not None:
                write_text(self.folder / RUNS_FOLDER / f"{key}.{suffix}", text)
        line = json.dumps({"version": 1, "key": key, **vars(attempt.summary)})
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="ascii") as file:
                file.write("\n" * self._torn + line + "\n")
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written: {error.strerror}") from None
        self.finished[key], self._torn = attempt.summary, False


def _entry(line: bytes) -> dict[str, Any] | None:
    """None for a line that a kill or a power cut left unfinished or partly zeroed, as its run then is too."""
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        if b"\0" in line or OPENING.startswith(line.strip(b" \t")[: len(OPENING)]):
            return None
        raise ValueError from None
    if not isinstance(entry, dict) or entry.get("version") != 1 or not isinstance(entry.get("key"), str):
        raise ValueError
    return entry
