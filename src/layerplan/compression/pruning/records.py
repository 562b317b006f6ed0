"""The data of a pruning search: its settings, its journal, and the ladder that it publishes.

The reference is the unpruned model, and the accuracy floor is the least accuracy that the user accepts. A ladder is a
list of variants of one model that trade accuracy for speed. Reports read these records, so they need no PyTorch.
"""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator
from typing_extensions import Self

from layerplan.core.fields import Data, Version

Positive = Annotated[float, Field(gt=0, le=1e15, allow_inf_nan=False)]
Share = Annotated[float, Field(gt=0, lt=1)]
Stage = Literal["reference", "layers", "channels", "lighter"]
"""The part of the search that made a model: none, removing blocks, cutting channels, or going on below the floor."""
Criterion = Literal["magnitude", "entropy"]
DEFAULT_CRITERION: Criterion = "magnitude"


class PruningLimits(Data):
    """What the user needs of a pruned model. Accuracy is in the units of their `evaluate`."""

    max_drop: float = Field(default=0.02, ge=0, allow_inf_nan=False)
    """The accuracy that may be lost against the unpruned model, which sets the accuracy floor."""
    min_accuracy: float | None = Field(default=None, allow_inf_nan=False)
    """The accuracy floor itself, in place of the reference's accuracy less `max_drop`."""
    max_parameters: Positive | None = None
    max_flops: Positive | None = None
    """The most floating-point operations in one run. A multiply-add counts as two."""
    max_latency: Positive | None = None
    """The longest that one run may take, in milliseconds."""
    min_speedup: Positive | None = None
    """The least factor by which the model must be faster than the unpruned one."""


class PruningSettings(PruningLimits):
    """The options of `prune`: the limits, the search method, and its time."""

    method: Literal["speed-first", "iterative"] = "speed-first"
    """`speed-first` removes blocks and then channels. `iterative` only cuts channels, step by step."""
    minutes: Positive | None = None
    """The time limit for the whole search, if there is one."""
    epochs: Positive = 5
    """The most epochs that one fine-tuning may take."""
    recovery_epochs: Positive = 1
    """Speed first: the epochs of the trial that measures how the network recovers from losing a block."""
    multiple: int | None = Field(default=None, ge=1, le=1024)
    """Layers' widths are rounded to a multiple of this. By default, the width of this CPU's vectors."""
    importance: Criterion | None = None
    """What ranks the channels. By default, magnitude, or for a resumed search the criterion that it began with."""
    step: Share = 0.7
    """Speed first: each variant aims at this fraction of the latency of the one before."""
    lighter: int = Field(default=2, ge=0, le=20)
    """Speed first: the number of variants to add below the accuracy floor, for a governor to fall back on."""
    ratio: Share | None = None
    """Iterative: the fraction of the remaining channels that each step removes. 0.25 unless there is a threshold."""
    threshold: float | None = Field(default=None, allow_inf_nan=False)
    """Iterative: each step removes the channels of less importance than this."""
    steps: int = Field(default=5, ge=1, le=100)
    """Iterative: the number of steps, each of which gives a variant."""
    seed: int = Field(default=0, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _fit_the_method(self) -> Self:
        of_other_method = (
            {"step", "lighter", "recovery_epochs"} if self.method == "iterative" else {"ratio", "threshold", "steps"}
        )
        misplaced = of_other_method & self.model_fields_set
        if misplaced:
            name = min(misplaced)
            raise ValueError(f"{name} does not apply to the method {self.method}; leave it out, or change the method")
        if self.ratio is not None and self.threshold is not None:
            raise ValueError("give a ratio or a threshold, not both")
        return self


class Removal(Data):
    """An edit that replaces a block by its shortcut, or by the identity."""

    block: str
    """The block's name, as in `named_modules()`."""
    shortcut: str | None = None
    """The name of the block's child that stays, such as a downsampling convolution."""
    relu: bool = False
    """Whether a ReLU follows the shortcut, as one ended the block."""


class Cut(Data):
    """An edit that removes output channels from the named layers, and from every layer that is coupled to them."""

    channels: dict[str, list[int]]
    """The indices of the channels to remove, by the layer's name."""


Edit = Removal | Cut


class SearchStep(Data):
    """A model that the search made and measured."""

    number: int
    """The step's position in the journal. The unpruned model is step 0."""
    stage: Stage
    parent: int | None = None
    """The number of the step that this one was pruned from, or None for the unpruned model."""
    edits: list[Edit]
    """The edits that turn the reference, which is the unpruned model, into this one, in order."""
    accuracy: float
    """The accuracy on the validation data."""
    latency_ms: float
    parameters: int
    flops: int
    widths: dict[str, int]
    """The number of output channels of each layer, by name."""
    tunings: int = 1
    """The number of fine-tunings: one, and one more for each long one."""

    @property
    def name(self) -> str:
        """The name of the variant, and of its files."""
        return f"pruned-{self.number}" if self.number else "reference"

    @property
    def blocks_removed(self) -> int:
        """The number of blocks that this model lacks against the reference."""
        return sum(isinstance(edit, Removal) for edit in self.edits)


class SearchJournal(Data, frozen=False):
    """The record from which an interrupted search resumes. It is kept in search/journal.json."""

    version: Version = 1
    asked: dict[str, Any]
    """The settings, and digests of the model and the data, which a resumed search must match."""
    steps: list[SearchStep] = Field(default_factory=list)
    finished: list[str] = Field(default_factory=list)
    """The parts of the search that are over."""
    losses: dict[str, float] = Field(default_factory=dict)
    """The accuracy that removing each block cost, when it was last tried."""
    seconds: float = 0.0
    """The time spent so far, which a resumed search counts against its limit."""


class LadderVariant(Data):
    """A model of the finished search, with its final latency and quality."""

    step: SearchStep
    latency_ms: float
    speedup: float
    """The unpruned model's latency divided by this one's."""
    quality: float
    """The accuracy on the test data, or on the validation data where there is no test data."""
    metrics: dict[str, float]
    """A detector's precision, recall, mAP and frames per second. It is empty for other models."""
    missed: list[str]
    """The limits that it failed in the search."""


class Ladder(Data):
    """The result of pruning: ever faster variants of one model, each with its measured latency and quality."""

    version: Version = 1
    folder: Path
    variants: list[LadderVariant]
    """The unpruned reference, and then ever faster variants."""
    left_out: list[LadderVariant]
    """The models that another beats, or that are no faster than a model that they came from."""
    chosen: LadderVariant
    """The fastest within the limits, or else the nearest miss. The test data has no say in it."""
    floor: float
    """The least validation accuracy that is within the limits."""
    tested: bool
    """Whether the qualities were measured on test data."""
    resumed_at_step: int = 0
    """The steps that an earlier run had recorded, or 0 if the search started afresh."""
    measure: str = "accuracy"
    """The name of the measure of quality, for reports."""
    samples: list[Path] = Field(default_factory=list)
    """Test images, for a report to draw on."""
    notes: list[str] = Field(default_factory=list)

    def model_of(self, variant: LadderVariant) -> Path:
        """The path of a variant's ONNX file."""
        return (self.folder if variant in self.variants else self.folder / "search") / f"{variant.step.name}.onnx"
