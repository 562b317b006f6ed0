"""The options of a profile's import, and the check on a device's name."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import Data
from layerplan.instances.scheduling.hardware import PER_SECOND, Unit

DEVICE = re.compile(r"[^\W_]+([_.:-][^\W_]+)*")
TAKEN = re.compile(r"layer|after|transfer[_-].*|.*[_-]to[_-].*|.*[_-](s|ms|us|ns)", re.IGNORECASE)
"""The headings that mean something else in a layer table."""


def device_name(name: str) -> str:
    """Return the name if it can head a column of a layer table, and refuse it otherwise."""
    if len(name) > 40 or not DEVICE.fullmatch(name) or TAKEN.fullmatch(name):
        raise InputError(f"{quoted(name)} cannot name a device's column; use a short word such as gpu or dla0")
    return name


class ImportOptions(Data):
    """How profiles become a layer table."""

    margin: float = Field(default=1.3, ge=1, le=1000)
    """What each mean is multiplied by."""
    unit: Unit = "ms"
    fallback: Annotated[str, AfterValidator(device_name)] | None = None
    """The device that ran what an accelerator could not."""
    assume_dla: bool = False
    """Take a subgraph in a DLA's profile for the DLA's own work, where no log says whether it fell back."""

    @property
    def per_ms(self) -> float:
        """One millisecond in the table's unit."""
        return PER_SECOND[self.unit] / 1000
