"""`SKIP`, with which a function ends its job early."""

import enum
from typing import Final


class Skip(enum.Enum):
    """The type of `SKIP`."""

    SKIP = "SKIP"


SKIP: Final = Skip.SKIP
"""What a step's function returns to end its job, and the jobs that follow it through `after`, without a miss."""
