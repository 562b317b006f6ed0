"""The steps of a pipeline: Python functions and ONNX models, which `profile` turns into layers.

A step only names its file. Nothing here opens that file or imports it, and no solver reads a step.
"""

import re

from pydantic import model_validator

from layerplan.core.errors import quoted
from layerplan.core.fields import Data
from layerplan.instances.scheduling.provenance import Profile

CALL = re.compile(r".+\.py:[^\W\d]\w*")
"""The pattern of a step's `call`: a Python file, a colon, and a function's name."""
NOT_PROFILED = "has `steps` but no times yet; measure them with `layerplan profile FILE -o WORKLOAD`, and use that"


class Step(Data):
    """A Python function or an ONNX model, which gets what the step before it returned."""

    call: str | None = None
    """A function, as in `app.py:resize`. The file is relative to the workload. Only `profile` and `run` import it."""
    model: str | None = None
    """An ONNX file, relative to the workload."""
    profile: Profile | None = None
    """The file as it was timed, which `profile` records."""

    @model_validator(mode="after")
    def _is_whole(self) -> "Step":
        if (self.call is None) == (self.model is None):
            raise ValueError("give exactly one of `call` and `model`, as in {call: app.py:resize} or {model: det.onnx}")
        if self.call is not None and not CALL.fullmatch(self.call):
            raise ValueError(f"call: {quoted(self.call)} is not a file and a function; write it as in app.py:resize")
        return self
