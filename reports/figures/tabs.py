"""Several figures in one place."""

from dataclasses import dataclass
from typing import ClassVar

from layerplan.reports.figures.figure import Figure


@dataclass(frozen=True)
class Tabs:
    """Figures by their labels, of which a screen shows one at a time and paper all."""

    kind: ClassVar[str] = "tabs"

    panels: dict[str, Figure]
    first: int
    """The index of the panel that shows at first."""
