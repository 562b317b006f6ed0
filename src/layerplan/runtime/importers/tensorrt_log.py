"""What the log of a TensorRT build says about which subgraphs ran on a DLA.

A profile alone cannot say: `{ForeignNode[a...b]}` names a DLA's subgraph, and also one that was compiled for the GPU.
A DLA is NVIDIA's Deep Learning Accelerator. Layers that it cannot run *fall back* to the GPU.
"""

import re
from dataclasses import dataclass

from layerplan.runtime.importers.profile import log_lines

MAX_LOADABLES = 16
"""How many subgraphs one DLA core holds at once, by NVIDIA's "DLA Supported Layers and Restrictions"."""

DLA_REQUESTED = re.compile(r"--useDLACore=\d|DLACore: \d")
FALLBACK_ALLOWED = re.compile(r"--allowGPUFallback|With GPU fallback|Allow GPU fallback for DLA: Enabled")
ENGINE_LOADED = re.compile(r"--loadEngine|Load engine: *[^\s\[]")
WARNING = re.compile(r"\[W\]|WARNING")
LOADABLES = re.compile(r"DLA supports only (\d{1,3}) subgraphs")
PLACEMENT = re.compile(r"Layers running on (DLA|GPU)|\[(Dla|Gpu)Layer\]", re.IGNORECASE)
OFFLOADED = "successfully offloaded to DLA"
NOTHING_ON_DLA = re.compile(r"no layer in the network can run on DLA|No layer is running on DLA")
FALLBACK = re.compile(r"(switching|fall(ing|s)? back)\b.{0,2000}\bto GPU|Unsupported on DLA", re.IGNORECASE)
# The wordings of versions 5 to 10. Of any other, the whole line is searched for a layer's name.
FALLEN_LAYERS = (
    re.compile(r"Layer '(.*)' \(\w+\)"),
    re.compile(r"but layer (.*) is not (?:supported|running) on DLA"),
    re.compile(r"Switching to GPU for layers? (.*)"),
    re.compile(r"Switching (?!this layer)(.*) device type to GPU"),
)
# The builder warns of these, and then often folds them into a DLA's subgraph or drops them.
NO_WORK = re.compile(r"[(\[](constant|shuffle|identity|cast|shape)[)\]]", re.IGNORECASE)


@dataclass(frozen=True)
class BuildLog:
    """The lines of a log that bear on where layers ran."""

    dla_requested: bool
    on_dla: str
    """What the builder lists as running on the DLA."""
    on_gpu: str
    """What it lists as running on the GPU, or warns that it moved there."""
    lists_placement: bool
    """Whether it lists all that runs on the DLA, as versions before 10 do by default and later ones with --verbose."""
    shows_all_fallback: bool
    """Whether any fallback would show: either it was forbidden, or the builder's warnings are in the log."""
    work_fell_back: bool
    """Whether a warning moved a layer that takes time to the GPU."""
    max_loadables: int
    """How many compiled subgraphs the DLA holds at once."""

    def ran_on_dla(self, label: str, layers: list[str]) -> bool | None:
        """Whether the subgraph with this label and these layers ran on the DLA. None if the log cannot say."""
        if _mentions(self.on_gpu, label):
            return False
        if _mentions(self.on_dla, label):
            return True
        if any(_mentions(self.on_gpu, layer) for layer in layers):
            return False
        if self.lists_placement:
            return any(_mentions(self.on_dla, layer) for layer in layers)
        return True if self.shows_all_fallback else None


def read_build_log(text: str, has_stderr: bool) -> BuildLog:
    """Read trtexec's output. Its warnings go to standard error, so `has_stderr` says if that is known to be in it."""
    runs = "\n".join(log_lines(text)).split("&&&& RUNNING")  # trtexec prints this each time that it starts
    # A run that only loads an engine builds nothing, so its lack of warnings proves nothing.
    build = "\n".join(run for run in runs if not ENGINE_LOADED.search(run))
    lines = [" ".join(line.split()) for run in runs for line in run.splitlines()]
    listed = _placement(lines)
    warnings = [line for line in lines if FALLBACK.search(line)]
    has_warnings = has_stderr or bool(WARNING.search(build))
    lists_placement = bool(listed["dla"] or NOTHING_ON_DLA.search(text))
    return BuildLog(
        # A subgraph's label is in braces.
        dla_requested=bool(DLA_REQUESTED.search(text)) or any("{" in line for line in listed["dla"]),
        on_dla="\n".join([*listed["dla"], *(line for line in lines if OFFLOADED in line)]),
        on_gpu="\n".join([*listed["gpu"], *map(_fallen_layer, warnings)]),
        lists_placement=lists_placement,
        shows_all_fallback=bool(DLA_REQUESTED.search(build)) and (has_warnings or not FALLBACK_ALLOWED.search(build)),
        work_fell_back=not lists_placement and any(not NO_WORK.search(line) for line in warnings),
        max_loadables=min([MAX_LOADABLES, *map(int, LOADABLES.findall(text))]),
    )


def _placement(lines: list[str]) -> dict[str, list[str]]:
    """The builder's lists of what runs on the DLA and on the GPU.

    Up to version 7 each is one line under its title, and later a line a layer.
    """
    listed: dict[str, list[str]] = {"dla": [], "gpu": []}
    for line, below in zip(lines, [*lines[1:], ""], strict=False):
        match = PLACEMENT.search(line)
        if match and match[2]:  # "[DlaLayer] NAME"
            listed[match[2].lower()].append(line[match.end() :])
        elif match:  # the title "Layers running on DLA"
            listed[match[1].lower()].append("" if PLACEMENT.search(below) else below.rpartition("[TRT]")[2])
    return listed


def _fallen_layer(warning: str) -> str:
    """The layer that a warning moves to the GPU, or the whole warning if its wording is unknown."""
    matches = (pattern.search(warning) for pattern in FALLEN_LAYERS)
    return next((match[1] for match in matches if match), warning)


def _mentions(text: str, name: str) -> bool:
    """Whether `name` stands in the text as a whole name, and not as a part of a longer one."""
    return name in text and bool(re.search(rf"(?<![\w/])(?<!\w\.){re.escape(name)}(?![\w/]|\.\w)", text))
