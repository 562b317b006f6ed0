"""What `profile` records in a workload, so that `run` and `split` can repeat what it timed. No solver reads it."""

from typing import Annotated

from pydantic import Field

from layerplan.core.fields import Data, Name

Count = Annotated[int, Field(ge=0, le=2**40)]
Factor = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Machine(Data):
    """Where a workload's times were measured, and how."""

    devices: dict[Name, str]
    """What each device is, as `--device` spells it: `cpu:0-3` or `cuda:0`."""
    processor: str | None = None
    cores: Count | None = None
    memory_gb: Factor | None = None
    accelerators: list[str] = Field(default_factory=list)
    libraries: dict[str, str] = Field(default_factory=dict)
    quantile: Factor | None = None
    margin: Factor | None = None
    """The safety factor: each time is the `quantile` of the measured ones, times this."""


class Profile(Data):
    """The model as it was timed."""

    sha256: str
    """The hash of the model's file, followed by its external weights."""
    shapes: dict[str, list[Count]] = Field(default_factory=dict)
    """The shapes given to the inputs whose shape the model leaves free."""
    inputs: str | None = None
    """The folder of real inputs that it was timed on, relative to the workload. None means made-up inputs."""
    samples: Count | None = None
    """How many inputs that folder held. Each layer's time is that on the slowest of them."""
    stream_gain: dict[Name, Factor] = Field(default_factory=dict)
    """By device, how many times faster two jobs are side by side than in turn. Given only where that pays."""
    batch_gain: dict[Name, dict[Count, Factor]] = Field(default_factory=dict)
    """By device and batch size, how many times faster a batch is than its jobs in turn. Given only where that pays."""
