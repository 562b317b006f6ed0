"""The division of one job into the pieces that become its rows in the dispatch table."""

from typing import NamedTuple

from layerplan.instances.scheduling.checker.jobs import ScheduledJob


class Piece(NamedTuple):
    """Layers of one job that are consecutive in the file and run back to back on one device."""

    first: int
    """The position of its first layer in the task."""
    last: int
    inputs: dict[int, float]
    """The job's earlier pieces whose outputs it needs, by position, each with the longest transfer from it."""


def pieces_of(job: ScheduledJob, tolerance: float | None) -> list[Piece]:
    """Divide a job into pieces, in file order.

    Layers are back to back if at most `tolerance` lies between them. With None, only a segment's layers are joined.
    """
    runs = job.runs
    consumers = [0] * len(runs)
    predecessors: list[list[tuple[int, float]]] = [[] for _ in runs]
    for predecessor, delay, layer in job.inputs():
        predecessors[layer].append((predecessor, delay))
        consumers[predecessor] += 1

    def joins_piece_above(layer: int) -> bool:
        if job.launches[layer] is job.launches[layer - 1]:
            return True
        if tolerance is None:
            return False
        # Outside a segment, a piece ends at a fork or a join, so that no piece waits for the middle of another.
        above = runs[layer - 1]
        run = runs[layer]
        in_line = predecessors[layer] == [(layer - 1, 0.0)] and consumers[layer - 1] == 1
        return in_line and above.device == run.device and abs(run.start - above.end) <= tolerance

    firsts = [layer for layer in range(len(runs)) if layer == 0 or not joins_piece_above(layer)]
    pieces: list[Piece] = []
    piece_of: list[int] = []
    for first, end in zip(firsts, [*firsts[1:], len(runs)], strict=True):
        inputs: dict[int, float] = {}
        for layer in range(first, end):
            for predecessor, delay in predecessors[layer]:
                if predecessor < first:
                    source = piece_of[predecessor]
                    inputs[source] = max(delay, inputs.get(source, 0.0))
        piece_of += [len(pieces)] * (end - first)
        pieces.append(Piece(first, end - 1, inputs))
    return pieces


def last_pieces(pieces: list[Piece]) -> list[int]:
    """The positions of the pieces that no other waits for. A job has ended when all of these have."""
    awaited = {source for piece in pieces for source in piece.inputs}
    return [position for position in range(len(pieces)) if position not in awaited]
