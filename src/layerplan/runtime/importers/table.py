"""The layers that an import made, and the two files that they can become: a CSV table, or a workload.

The margin is a safety factor on measured times. A DLA is NVIDIA's Deep Learning Accelerator. A segment is a run of
consecutive layers that a device launches as one engine. A block is a part of a model that became one layer. It "fell
back in part" if a DLA left some of it to the GPU.
"""

import csv
import io
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from layerplan.core.validation import validated
from layerplan.instances.scheduling.hardware import Unit
from layerplan.instances.scheduling.problem import Layer, Workload

DeclaredDevice = str | dict[str, str | int | list[str]]
"""An entry of a workload's `devices`: a name, or a device's keys."""
REMARKS = "how it was measured"
"""The heading of the last column, which records the format and the margin."""


@dataclass(frozen=True)
class Totals:
    """The time of one run on a device, in the table's unit."""

    device: str
    source: Path
    rows: int
    measured: float
    """The sum of the means of the rows."""
    stated: float | None
    """What the file itself gives as the total."""
    planned: float
    """The sum of the times with the margin, transfers included."""


@dataclass(frozen=True)
class LayerTable:
    """One network's layers, from a profiler's output. Their times include the margin."""

    name: str
    layers: list[Layer]
    devices: list[str]
    unit: Unit
    margin: float
    format: str
    totals: list[Totals]
    notes: list[str]
    """What a user should know before planning with these times."""
    sources: tuple[Path, ...]
    max_segments: dict[str, int] = field(default_factory=dict)
    """How many segments each DLA can hold. Its times hold only if consecutive layers there are built as one engine."""
    occupies: dict[str, list[str]] = field(default_factory=dict)
    """The DLA and the GPU that each device such as `dla0+gpu` keeps busy. It runs blocks that fell back in part."""
    folder: Path | None = None
    """The folder of blocks that was timed. A task that has it as its `model` can be split into its segments."""

    def declared_devices(self) -> list[DeclaredDevice]:
        """The `devices` of a workload that uses these layers, with the limits of each DLA and what each occupies."""
        return [self.declared_device(name) for name in self.devices]

    def declared_device(self, name: str) -> DeclaredDevice:
        """The entry of one device in a workload's `devices`."""
        if name in self.max_segments:
            return {"name": name, "max_segments": self.max_segments[name], "segment_overhead": 0}
        return {"name": name, "occupies": self.occupies[name]} if name in self.occupies else name

    def to_csv(self) -> str:
        """The table that a task's `layers` can name. Its headings carry the unit, so that a mismatch is an error."""
        # The target devices for which some layer's delay depends on the source device.
        by_source = {
            target for layer in self.layers for target, delay in layer.transfer.items() if isinstance(delay, dict)
        }
        columns = {device: [layer.time.get(device) for layer in self.layers] for device in self.devices}
        for target in self.devices:
            delays = [layer.transfer.get(target) for layer in self.layers]
            # One column serves all sources, unless some layer's delay depends on the source.
            sources = [device for device in self.devices if device != target] if target in by_source else [""]
            for source in sources:
                cells = [delay.get(source) if isinstance(delay, dict) else delay for delay in delays]
                if any(cells):
                    columns[f"transfer_{source}_to_{target}" if source else f"transfer_{target}"] = cells
        branches = any(layer.after is not None for layer in self.layers)
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        headings = [f"{name} ({self.unit})" for name in columns]
        writer.writerow(["layer", *headings, *(["after"] if branches else []), REMARKS])
        remark = f"{self.format} with margin {self.margin:g}"
        for layer, *figures in zip(self.layers, *columns.values(), strict=True):
            after = "" if layer.after is None else "|".join(layer.after) or "[]"
            writer.writerow([layer.name, *figures, *([after] if branches else []), remark])
        return text.getvalue()

    def workload(self, **task: str | float | Fraction) -> Workload:
        """A workload of this one network. `task` takes a task's keys, of which it needs `rate` or `period`."""
        files = {totals.device: totals.source.name for totals in self.totals}
        model = {"model": str(self.folder.resolve())} if self.folder else {}
        document = {
            "origin": {"format": self.format, "margin": self.margin, "files": files},
            "unit": self.unit,
            "devices": self.declared_devices(),
            "tasks": [{"name": self.name, **model, **task, "layers": self.layers}],
        }
        workload = validated(Workload, document)
        workload.read_from(*self.sources)
        return workload
