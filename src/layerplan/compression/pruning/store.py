"""A search's folder: its journal, and each step's weights and ONNX file."""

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
from layerplan.compression.pruning.records import Criterion, Journal, Removal, Step
from layerplan.core.errors import InputError, unknown
from layerplan.core.files.output import replacing, write_text

LADDER, JOURNAL = "ladder.json", "search/journal.json"


class Store:
    """The journal is written last, so that whatever it names is whole."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def weights(self, name: str) -> Path:
        return self.folder / "search" / f"{name}.safetensors"

    def onnx(self, name: str) -> Path:
        return self.folder / "search" / f"{name}.onnx"

    def open(self, asked: dict[str, Any], restart: bool) -> Journal:
        """The journal to go on with. An unfinished search may be given another time."""
        for folder in (self.folder, self.folder / "search"):
            checkpoints.sweep(folder)
        if not (self.folder / JOURNAL).exists():
            if not restart:
                handed_out = (self.folder / name for name in (LADDER, "reference.onnx", "report.html"))
                checkpoints.require_absent(*handed_out, *self.folder.glob("pruned-[0-9]*.onnx"))
            return Journal(asked=asked)
        if restart:
            self._clear()
            return Journal(asked=asked)
        journal = self.read()
        free = {} if "search" in journal.finished else {"minutes": None}
        checkpoints.require_same(self.folder, journal.asked | free, asked | free)
        journal.asked = asked
        return journal

    def criterion(self) -> Criterion | None:
        """The importance criterion of the search in this folder, if there is one."""
        return self.read().asked["importance"] if (self.folder / JOURNAL).exists() else None

    def _clear(self) -> None:
        (self.folder / LADDER).unlink(missing_ok=True)
        for path in list((self.folder / "search").iterdir()):
            if re.fullmatch(r"(reference|pruned-\d+)\.(onnx|safetensors)", path.name):
                (self.folder / path.name).unlink(missing_ok=True)
        (self.folder / JOURNAL).unlink()
        for path in (self.folder / "search").glob("pruned-[0-9]*"):
            path.unlink()

    def read(self) -> Journal:
        try:
            journal = Journal.model_validate_json((self.folder / JOURNAL).read_bytes())
        except (OSError, ValidationError):
            raise InputError(f"{self.folder / JOURNAL}: is missing or damaged; prune again with --restart") from None
        journal.asked.setdefault("importance", "entropy")  # release 0.2.0 had no other, and did not record it
        return journal

    def write(self, journal: Journal) -> None:
        write_text(self.folder / JOURNAL, journal.model_dump_json())

    def keep(self, step: Step, model: nn.Module, exported: bytes) -> None:
        checkpoints.save(self.weights(step.name), model.state_dict(), step)
        with replacing(self.onnx(step.name)) as scratch:
            scratch.write_bytes(exported)

    def rebuilt(self, reference: nn.Module, example: Example, name: str) -> nn.Module:
        """Repeat a step's surgery on a copy of the reference, and load its weights."""
        tensors, step = checkpoints.load(self.weights(name), Step)
        model = copy.deepcopy(reference)
        try:
            for edit in step.edits:
                remove(model, edit) if isinstance(edit, Removal) else apply_cut(model, example, edit)
            model.load_state_dict(tensors)
        except (AttributeError, RuntimeError, IndexError):
            raise InputError(f"{self.weights(name)}: was pruned from another network; give that one") from None
        return model.eval()


def load_variant(reference: nn.Module, example: Example, folder: Path | str, name: str) -> nn.Module:
    """A variant as a PyTorch module. `reference` is the network that was pruned, whose weights do not matter."""
    store = Store(Path(folder))
    if name not in (names := [step.name for step in store.read().steps]):
        raise InputError(f"{folder}: {unknown('variant', name, names)}")
    return store.rebuilt(reference, example, name)
