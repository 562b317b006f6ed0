"""Checkpoints: tensors and a JSON record in one safetensors file, written atomically and read without running code."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from torch import Tensor

from layerplan.core.errors import InputError
from layerplan.core.files.output import replacing
from layerplan.core.validation import Model


def save(path: Path, tensors: Mapping[str, Tensor], record: BaseModel) -> None:
    """Write the tensors and the record to `path`, whole or not at all."""
    # Copies, since the format takes neither channels-last tensors nor tied ones.
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(plain, {"layerplan": record.model_dump_json()}))


def load(path: Path, kind: type[Model]) -> tuple[dict[str, Tensor], Model]:
    """Read a checkpoint's tensors, and its record as a `kind`."""
    try:
        with safe_open(path, "pt") as file:
            record = kind.model_validate_json((file.metadata() or {}).get("layerplan", ""))
            return {name: file.get_tensor(name).clone() for name in file.keys()}, record  # noqa: SIM118
    except (OSError, SafetensorError, ValidationError):
        raise InputError(f"{path}: is damaged, or is not a checkpoint that this layerplan wrote") from None


def sweep(folder: Path) -> None:
    """Remove the half-written files that a killed run left, which `replacing` names as in `.0123456789ab.part`."""
    for scratch in folder.glob(f".{'[0-9a-f]' * 12}.part"):
        scratch.unlink(missing_ok=True)


def require_absent(*paths: Path) -> None:
    """Refuse to overwrite any of these files. In a folder with no run of ours, they are someone else's."""
    for path in paths:
        if path.exists():
            raise InputError(f"{path}: is already there; choose another folder, or replace it with --restart")


def require_same(folder: Path, former: Mapping[str, object], asked: Mapping[str, object]) -> None:
    """Refuse to resume the run in `folder` if its settings, `former`, differ from those now `asked`."""
    changed = [key.replace("_", " ") for key in asked if former.get(key) != asked[key]]
    if changed:
        raise InputError(
            f"{folder}: holds a run that differs in its {', '.join(changed)}; "
            "choose another folder, or replace that run with --restart"
        )
