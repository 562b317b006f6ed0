"""The options of `train`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator
from typing_extensions import Self

from layerplan.core.errors import unknown
from layerplan.core.fields import Data, Name

MODELS = ("mobileone-ssd", "csp-pan")
Positive = Annotated[float, Field(gt=0, le=1e6, allow_inf_nan=False)]


def _model(name: str) -> str:
    if name not in MODELS:
        raise ValueError(unknown("model", name, MODELS))
    return name


class Hyperparameters(Data):
    """The hyperparameters of training. The defaults are the published recipe."""

    optimizer: Literal["sgd", "adamw"] = "sgd"
    batch: int = Field(default=32, ge=2, le=4096)
    """The number of images in a batch."""
    rate: Positive = 0.01
    """The peak learning rate."""
    momentum: float = Field(default=0.9, ge=0, lt=1)
    weight_decay: float = Field(default=1e-4, ge=0, le=1)
    augment: bool = True
    """Whether to zoom, shift, flip and tint the training images."""
    flip: Literal["horizontal", "both", "none"] = "horizontal"


QUICK = {"optimizer": "adamw", "batch": 16, "rate": 0.002, "weight_decay": 0.05, "branches": 1}
"""The defaults for a run with a time limit or AdamW. They learn far more than the published recipe in a few minutes."""


class TrainingSettings(Hyperparameters):
    """All the options of `train`: the hyperparameters, the network, and how long to train."""

    model: Annotated[str, AfterValidator(_model)] = "mobileone-ssd"
    backbone: str | None = None
    """The name of one of timm's models, to use in place of the detector's own backbone."""
    pretrained: bool | None = None
    """Whether to download the backbone's weights. By default, if its name has a tag, as resnet18.a1_in1k does."""
    size: int = Field(default=300, ge=32, le=2048)
    """The longer side of the network's input, in pixels."""
    classes: list[Name] | None = None
    """The names of all the classes. By default, they are the dataset's."""
    first_stride: int | None = None
    """The stride of SSD's finest feature map. By default it is 16, or 8 for small objects."""
    width: float = Field(default=0.25, gt=0, le=2)
    """The factor on csp-pan's numbers of channels."""
    depth: float = Field(default=0.33, gt=0, le=2)
    """The factor on csp-pan's numbers of blocks."""
    branches: int = Field(default=4, ge=1, le=4)
    """The number of parallel branches in each block of an untrained MobileOne."""
    two_stream: bool = False
    """Whether to add csp-pan's image-level term to the loss."""
    epochs: Positive = 700
    minutes: Positive | None = None
    """The time limit for the whole run, if there is one."""
    seed: int = Field(default=0, ge=0, lt=2**32)

    @property
    def downloads(self) -> bool:
        """Whether the backbone starts from downloaded weights."""
        return "." in (self.backbone or "") if self.pretrained is None else self.pretrained

    @model_validator(mode="after")
    def _fits_the_model(self) -> Self:
        of_other_model = {"first_stride"} if self.model == "csp-pan" else {"width", "depth"}
        misplaced = of_other_model & self.model_fields_set
        if misplaced:
            name = min(misplaced)
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {self.model}; leave it out")
        if self.two_stream and self.model != "csp-pan":
            raise ValueError("--two-stream is a part of csp-pan; add --model csp-pan")
        if self.first_stride not in (None, 4, 8, 16, 32):
            raise ValueError(f"--first-stride should be 4, 8, 16 or 32, not {self.first_stride}")
        if self.pretrained and self.model == "csp-pan" and not self.backbone:
            raise ValueError("csp-pan's own backbone has no pretrained weights; name one of timm's with --backbone")
        return self
