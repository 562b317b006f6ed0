"""What a search is asked, what it has done, and what it hands out. Reports read these, so they need no PyTorch."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from layerplan.core.fields import Data, Version

Positive = Annotated[float, Field(gt=0, le=1e15, allow_inf_nan=False)]
Share = Annotated[float, Field(gt=0, lt=1)]
Stage = Literal["reference", "layers", "channels", "lighter"]
Criterion = Literal["magnitude", "entropy"]
DEFAULT_CRITERION: Criterion = "magnitude"


class Limits(Data):
    """What the user needs of a pruned model. Accuracy is in the units of their `evaluate`."""

    max_drop: float = Field(default=0.02, ge=0, allow_inf_nan=False)
    min_accuracy: float | None = Field(default=None, allow_inf_nan=False)
    """The floor, in place of the reference's accuracy less `max_drop`."""
    max_parameters: Positive | None = None
    max_flops: Positive | None = None
    max_latency: Positive | None = None
    """In milliseconds."""
    min_speedup: Positive | None = None


class Settings(Limits):
    method: Literal["speed-first", "iterative"] = "speed-first"
    minutes: Positive | None = None
    epochs: Positive = 5
    """The most for one fine-tuning."""
    recovery_epochs: Positive = 1
    multiple: int | None = Field(default=None, ge=1, le=1024)
    """Widths are rounded to it. By default, the width of this CPU's vectors."""
    importance: Criterion | None = None
    """What ranks the channels. By default, magnitude, or for a resumed search the criterion that it began with."""
    step: Share = 0.7
    """Speed first: each rung aims at this share of the latency of the one above."""
    lighter: int = Field(default=2, ge=0, le=20)
    """Speed first: rungs to add below the accuracy floor, for a governor to fall back on."""
    ratio: Share | None = None
    """Iterative: the share of the remaining channels that each step removes. 0.25 unless there is a threshold."""
    threshold: float | None = Field(default=None, allow_inf_nan=False)
    """Iterative: each step removes the channels of less importance than this."""
    steps: int = Field(default=5, ge=1, le=100)
    seed: int = Field(default=0, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _fit_the_method(self) -> Self:
        foreign = (
            {"step", "lighter", "recovery_epochs"} if self.method == "iterative" else {"ratio", "threshold", "steps"}
        )
        for name in sorted(foreign & self.model_fields_set):
            raise ValueError(f"{name} does not apply to the method {self.method}; leave it out, or change the method")
        if self.ratio is not None and self.threshold is not None:
            raise ValueError("give a ratio or a threshold, not both")
        return self


class Removal(Data):
    """A block gives way to its shortcut, or to nothing."""

    block: str
    shortcut: str | None = None
    relu: bool = False


class Cut(Data):
    """These output channels go from these layers, and from all that is tied to them."""

    channels: dict[str, list[int]]


Edit = Removal | Cut


class Step(Data):
    """A model that the search made and measured."""

    number: int
    stage: Stage
    parent: int | None = None
    edits: list[Edit]
    """All the way from the reference."""
    accuracy: float
    latency_ms: float
    parameters: int
    flops: int
    widths: dict[str, int]
    tunings: int = 1
    """One, and one more for each long tuning."""

    @property
    def name(self) -> str:
        return f"pruned-{self.number}" if self.number else "reference"

    @property
    def blocks_removed(self) -> int:
        return sum(isinstance(edit, Removal) for edit in self.edits)


class Journal(Data, frozen=False):
    """All that a search needs in order to go on."""

    version: Version = 1
    asked: dict[str, Any]
    steps: list[Step] = Field(default_factory=list)
    finished: list[str] = Field(default_factory=list)
    """The parts of the search that are over."""
    losses: dict[str, float] = Field(default_factory=dict)
    """The accuracy that removing each block cost, when it was last tried."""
    seconds: float = 0.0


class Rung(Data):
    """A step as it is handed out, with its final timing."""

    step: Step
    latency_ms: float
    speedup: float
    quality: float
    """On the test data, where there is any."""
    metrics: dict[str, float]
    missed: list[str]
    """The limits that it failed in the search."""


class Ladder(Data):
    version: Version = 1
    folder: Path
    variants: list[Rung]
    """The reference, and then ever faster ones."""
    left_out: list[Rung]
    chosen: Rung
    """The fastest within the limits, or else the nearest miss. The test data has no say in it."""
    floor: float
    tested: bool
    resumed_at_step: int = 0
    measure: str = "accuracy"
    samples: list[Path] = Field(default_factory=list)
    """Test images, for a report to draw on."""
    notes: list[str] = Field(default_factory=list)

    def model_of(self, rung: Rung) -> Path:
        return (self.folder if rung in self.variants else self.folder / "search") / f"{rung.step.name}.onnx"
