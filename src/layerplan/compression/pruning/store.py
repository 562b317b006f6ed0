"""A search's folder: its journal, and each step's weights and ONNX file.

A step is one model that the pruning search made and measured, and the journal lists the steps so that a search can
resume. All of these are in the subfolder `search`. The folder itself gets ladder.json, which lists the best steps, and
copies of their ONNX files.
"""

import copy
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from torch import nn

from layerplan.compression import checkpoints
from layerplan.compression.exporting import Example
from layerplan.compression.pruning.blocks import remove
from layerplan.compression.pruning.channels import apply_cut
from layerplan.compression.pruning.records import Criterion, Removal, SearchJournal, SearchStep
from layerplan.core.errors import InputError, unknown
from layerplan.core.files.output import replacing, write_text

LADDER = "ladder.json"
JOURNAL = "search/journal.json"


class SearchStore:
    """The files of one search. The journal is written last, so that whatever it names is whole."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def weights(self, name: str) -> Path:
        """The path of a step's checkpoint."""
        return self.folder / "search" / f"{name}.safetensors"

    def onnx(self, name: str) -> Path:
        """The path of a step's ONNX file."""
        return self.folder / "search" / f"{name}.onnx"

    def open(self, asked: dict[str, Any], restart: bool) -> SearchJournal:
        """The journal of the search to resume, or a new one.

        The settings now `asked` must match the journal's, except that an unfinished search may get another time limit.
        """
        for folder in (self.folder, self.folder / "search"):
            checkpoints.sweep(folder)  # removes half-written files
        if not (self.folder / JOURNAL).exists():
            if not restart:
                published = (self.folder / name for name in (LADDER, "reference.onnx", "report.html"))
                checkpoints.require_absent(*published, *self.folder.glob("pruned-[0-9]*.onnx"))
            return SearchJournal(asked=asked)
        if restart:
            self._clear()
            return SearchJournal(asked=asked)
        journal = self.read()
        may_differ = {} if "search" in journal.finished else {"minutes": None}
        checkpoints.require_same(self.folder, journal.asked | may_differ, asked | may_differ)
        journal.asked = asked
        return journal

    def criterion(self) -> Criterion | None:
        """The importance criterion of the search in this folder, if there is one."""
        return self.read().asked["importance"] if (self.folder / JOURNAL).exists() else None

    def _clear(self) -> None:
        """Delete the files that an earlier search wrote, and no others."""
        (self.folder / LADDER).unlink(missing_ok=True)
        for path in list((self.folder / "search").iterdir()):
            if re.fullmatch(r"(reference|pruned-\d+)\.(onnx|safetensors)", path.name):
                (self.folder / path.name).unlink(missing_ok=True)  # the published copy, if there is one
        (self.folder / JOURNAL).unlink()
        for path in (self.folder / "search").glob("pruned-[0-9]*"):
            path.unlink()

    def read(self) -> SearchJournal:
        """Read the journal, and refuse one that is missing or damaged."""
        try:
            journal = SearchJournal.model_validate_json((self.folder / JOURNAL).read_bytes())
        except (OSError, ValidationError):
            raise InputError(f"{self.folder / JOURNAL}: is missing or damaged; prune again with --restart") from None
        journal.asked.setdefault("importance", "entropy")  # release 0.2.0 had no other, and did not record it
        return journal

    def write(self, journal: SearchJournal) -> None:
        """Replace the journal atomically."""
        write_text(self.folder / JOURNAL, journal.model_dump_json())

    def keep(self, step: SearchStep, model: nn.Module, exported: bytes) -> None:
        """Save a step's weights and its ONNX file."""
        checkpoints.save(self.weights(step.name), model.state_dict(), step)
        with replacing(self.onnx(step.name)) as scratch:
            scratch.write_bytes(exported)

    def rebuilt(self, reference: nn.Module, example: Example, name: str) -> nn.Module:
        """Rebuild a step's model: repeat its edits on a copy of the reference, and load its weights."""
        tensors, step = checkpoints.load(self.weights(name), SearchStep)
        model = copy.deepcopy(reference)
        try:
            for edit in step.edits:
                if isinstance(edit, Removal):
                    remove(model, edit)
                else:
                    apply_cut(model, example, edit)
            model.load_state_dict(tensors)
        except (AttributeError, RuntimeError, IndexError):
            raise InputError(f"{self.weights(name)}: was pruned from another network; give that one") from None
        return model.eval()


def load_variant(reference: nn.Module, example: Example, folder: Path | str, name: str) -> nn.Module:
    """Load the variant `name` of the search in `folder` as a PyTorch module.

    `reference` is the network that was pruned, whose weights do not matter, and `example` is an input for it.
    """
    store = SearchStore(Path(folder))
    names = [step.name for step in store.read().steps]
    if name not in names:
        raise InputError(f"{folder}: {unknown('variant', name, names)}")
    return store.rebuilt(reference, example, name)
