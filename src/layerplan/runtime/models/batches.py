"""Several jobs' tensors as one batch along the first axis, and back."""

from collections.abc import Sequence

import numpy as np

from layerplan.runtime.models.file import Tensors


def stacked(jobs: Sequence[Tensors]) -> Tensors:
    """Join the jobs' tensors of each name along the first axis."""
    return {name: np.concatenate([job[name] for job in jobs]) for name in jobs[0]}


def unstacked(batch: Tensors, jobs: int) -> list[Tensors]:
    """Split a batch's tensors along the first axis, and return those of each job."""
    pieces = {name: np.split(value, jobs) for name, value in batch.items()}
    return [{name: own[job] for name, own in pieces.items()} for job in range(jobs)]
