"""The option that every search takes."""

from typing import Literal

from layerplan.instances.fields import Data


class Presets(Data):
    preset: Literal["default", "published"] = "default"
    """`published` is the method as first stated, without our improvements."""
