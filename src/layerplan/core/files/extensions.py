"""Which names an output may have, so that each file holds what its extension says."""

from pathlib import Path
from typing import NamedTuple

from layerplan.core.errors import InputError

KNOWN_EXTENSIONS = frozenset(
    f".{extension}"
    for group in (
        "json jsonl yaml yml toml ini xml csv tsv xls xlsx ods parquet db sqlite",
        "html htm md tex pdf doc docx svg png jpg jpeg gif bmp webp tif tiff",
        "mps lp onnx pt pth safetensors npy npz pkl pickle h hpp c cpp py js sh",
        "gz bz2 xz zst zip tar tgz 7z",
    )
    for extension in group.split()
)
"""The extensions that promise a format. Other names, such as `result.txt` or `/dev/stdout`, suit any content."""


class Content(NamedTuple):
    """What an output holds, and the extensions that are true of it."""

    description: str
    extensions: tuple[str, ...]


JSON = Content("JSON", (".json",))
HTML = Content("an HTML page", (".html", ".htm"))
PROBLEM = Content("YAML or JSON", (".yaml", ".yml", ".json"))
FOLDER = Content("a folder", ())


def require_extension(path: Path | None, content: Content) -> None:
    """Refuse a name whose extension promises another format than `content`. An existing folder may have any name."""
    if path is None or path.is_dir():
        return
    extension = path.suffix.lower()
    if extension in KNOWN_EXTENSIONS and extension not in content.extensions:
        fix = f"end the name in {' or '.join(content.extensions)}" if content.extensions else "leave that ending out"
        raise InputError(f"{path}: this output is {content.description}, not a {extension} file; {fix}")
