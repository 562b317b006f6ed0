"""A study's folder. A run is finished once its line is in the journal, which happens after its files are written."""

import json
from pathlib import Path

from layerplan.instances.errors import InputError
from layerplan.instances.files.output import write_text
from layerplan.reports.study.attempt import Attempt, Summary

JOURNAL_FILE, RUNS_FOLDER = "journal.jsonl", "runs"


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / JOURNAL_FILE
        self.finished: dict[str, Summary] = {}
        text = self.path.read_bytes() if self.path.exists() else b""
        self._torn = bool(text) and not text.endswith(b"\n")
        for line in text.splitlines():
            try:
                entry = json.loads(line)
            except ValueError:  # cut short by a kill, so that run is simply not finished
                continue
            if not isinstance(entry, dict) or entry.pop("version", None) != 1:
                raise InputError(f"{self.path}: is not a journal that this layerplan reads; choose another folder")
            key = entry.pop("key")
            self.finished[key] = Summary(**entry)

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
