"""The division of one job into the pieces that become its rows in the dispatch table."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from layerplan.instances.scheduling.checker.jobs import LayerRun, ScheduledJob


class Piece(NamedTuple):
    """Layers of one job that are consecutive in the file and run back to back on one device."""

    first: int
    """The position of its first layer in the task."""
    last: int
    inputs: dict[int, float]
    """The job's earlier pieces whose outputs it needs, by position, each with the longest transfer from it."""


def pieces_of(job: ScheduledJob, resolution: float | None) -> list[Piece]:
    """Divide a job into pieces, in file order.

    Layers are back to back if at most `resolution` lies between them. With None, only a segment's layers are joined.
    A segment is consecutive layers that a device starts as one engine, and so they share one entry of `job.launches`.
    """
    edges = list(job.inputs())
    opens_piece = [True] * len(job.runs)
    if job.launches is not job.runs:
        opens_piece[1:] = [above is not launch for above, launch in itertools.pairwise(job.launches)]
    if resolution is not None:
        for layer in _back_to_back(job.runs, edges, resolution):
            opens_piece[layer] = False

    firsts = [layer for layer, opens in enumerate(opens_piece) if opens]
    pieces = [Piece(first, end - 1, {}) for first, end in itertools.pairwise([*firsts, len(job.runs)])]
    piece_of = [count - 1 for count in itertools.accumulate(opens_piece)]
    for predecessor, delay, layer in edges:
        source = piece_of[predecessor]
        if source != piece_of[layer]:
            inputs = pieces[piece_of[layer]].inputs
            inputs[source] = max(delay, inputs.get(source, 0.0))
    return pieces


def _back_to_back(runs: list[LayerRun], edges: list[tuple[int, float, int]], resolution: float) -> Iterator[int]:
    """Yield each layer that starts just as the layer above ends, on the same device, with no fork or join between them.

    Each of `edges` is (predecessor, transfer, layer). A piece ends at a fork or a join, so that no piece waits for the
    middle of another.
    """
    num_consumers = [0] * len(runs)
    num_predecessors = [0] * len(runs)
    for predecessor, _, layer in edges:
        num_consumers[predecessor] += 1
        num_predecessors[layer] += 1
    for predecessor, _, layer in edges:
        if predecessor == layer - 1 and num_consumers[predecessor] == num_predecessors[layer] == 1:
            above = runs[predecessor]
            run = runs[layer]
            if above.device == run.device and abs(run.start - above.end) <= resolution:
                yield layer


def last_pieces(pieces: list[Piece]) -> list[int]:
    """The positions of the pieces that no other waits for. A job has ended when all of these have."""
    awaited = {source for piece in pieces for source in piece.inputs}
    return [position for position in range(len(pieces)) if position not in awaited]
