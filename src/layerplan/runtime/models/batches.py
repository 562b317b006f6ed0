"""Several jobs' tensors as one batch along the first axis, and back."""

from collections.abc import Sequence

import numpy as np

from layerplan.runtime.models.file import Tensors


def stacked(jobs: Sequence[Tensors]) -> Tensors:
    return {name: np.concatenate([job[name] for job in jobs]) for name in jobs[0]}


def unstacked(batch: Tensors, jobs: int) -> list[Tensors]:
    pieces = {name: np.split(value, jobs) for name, value in batch.items()}
    return [{name: own[job] for name, own in pieces.items()} for job in range(jobs)]
