"""One stream of a search: its schedule, its scratch space, and the best that it has seen."""

from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Ints
from layerplan.heuristics.rng import Rng, new_rng
from layerplan.heuristics.scheduling.costs import Terms, new_terms
from layerplan.heuristics.scheduling.draft import Draft, empty_draft
from layerplan.heuristics.scheduling.links import Links
from layerplan.heuristics.scheduling.placing import FREE, Paths, new_paths
from layerplan.heuristics.scheduling.rebuilding import Move, new_move
from layerplan.instances.scheduling.arrays import Placement, ScheduleArrays, phases_of

# `built` counts the tasks of the queue that the construction has dealt with, and `moves` those made since. `late`,
# `objective` and `cost` (which includes the fines) describe the draft. `warm` is 1 if the construction only has to
# take the options and starts that the draft holds.
STANDING = np.dtype(
    [(name, np.int64) for name in ("built", "moves", "late", "warm")]
    + [(name, float) for name in ("objective", "cost", "best")]
)
FIRST_FINE = 4


class Stream(NamedTuple):
    draft: Draft
    kept: Draft
    """The draft as it was before the move under way. It has no lanes of its own."""
    best: Placement
    queue: Ints
    """The tasks in the order of their construction."""
    standing: np.ndarray
    terms: Terms
    paths: Paths
    move: Move
    rng: Rng


def new_stream(arrays: ScheduleArrays, links: Links, seed: int, number: int) -> Stream:
    standing = np.zeros(1, STANDING)
    standing["best"] = np.inf
    draft, best = empty_draft(arrays), Placement(*np.zeros((2, arrays.num_layers), np.int64))
    kept = Draft._make(array.copy() for array in draft._replace(edges=draft.edges[:0]))
    scratch = new_terms(arrays), new_paths(arrays, links), new_move(arrays), new_rng(seed, number)
    return Stream(draft, kept, best, np.arange(arrays.num_jobs), standing, *scratch)


def clear(arrays: ScheduleArrays, stream: Stream) -> None:
    """Empty the board for a new construction, whose queue, phases, tolls and pins the caller may then set."""
    draft = stream.draft
    draft.placed[:], draft.lane_end[:] = arrays.first_layer[:-1], draft.lane_first[:-1]
    draft.toll[:], draft.phase[:], stream.paths.pin[:] = 0.0, 0, FREE
    for counts in stream.paths.tally:
        counts[:] = 0
    stream.terms.fine[:] = FIRST_FINE * stream.terms.least_fine
    stream.standing[["built", "moves", "warm"]] = 0, 0, 0


def start_from(arrays: ScheduleArrays, stream: Stream, placement: Placement) -> None:
    """Have a cleared stream construct exactly this valid schedule."""
    stream.draft.option[:] = placement.option
    stream.draft.start[:] = placement.start
    stream.draft.phase[:] = phases_of(arrays, placement)
    stream.standing["warm"] = 1


def take_over(stream: Stream, other: Stream) -> None:
    """Carry on from where `other` stands."""
    mine, theirs = (
        (*x.draft, *x.kept, *x.paths.tally, x.paths.pin, x.terms.fine, x.terms.aim, x.queue) for x in (stream, other)
    )
    for target, source in zip(mine, theirs, strict=True):
        np.copyto(target, source)
    copied = ["built", "late", "objective", "cost"]
    stream.standing[copied] = other.standing[copied]
