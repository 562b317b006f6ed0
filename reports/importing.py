"""What an import made, for a person at a terminal."""

import contextlib
import math
from typing import TextIO

import yaml

from layerplan.reports.parts import Table, counted
from layerplan.reports.terminal import print_table
from layerplan.runtime.importers.table import DeclaredDevice, LayerTable


def print_import(table: LayerTable, stream: TextIO) -> None:
    """Print the number of layers, the devices to declare, each device's totals, and the notes."""
    totals = [f"{what} ({table.unit})" for what in ("sum of rows", "file's own total", f"with margin {table.margin:g}")]
    summary = Table(
        "Totals",
        ["device", "rows", *totals],
        [[total.device, total.rows, total.measured, total.stated, total.planned] for total in table.totals],
    )
    devices = _as_yaml(table.declared_devices())
    with contextlib.redirect_stdout(stream):
        print(f"{counted(len(table.layers), 'layer')} for the devices {devices}")
        if table.max_segments:
            print("Copy this list into the workload's `devices`, as it holds the limit on each DLA's segments.")
        for device in table.occupies:
            entry = _as_yaml(table.declared_device(device))
            print(f"A workload that you already have needs one more entry in its `devices`: {entry}")
        print_table(summary)
        for note in table.notes:
            print(f"\nnote: {note}")


def _as_yaml(value: DeclaredDevice | list[DeclaredDevice]) -> str:
    """Write a device's entry, or a list of them, as YAML on one line."""
    return yaml.safe_dump(value, default_flow_style=True, sort_keys=False, allow_unicode=True, width=math.inf).strip()
