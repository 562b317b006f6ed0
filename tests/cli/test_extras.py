"""Without an extra, the rest works, and whatever needs it gives the install command."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

EVERY_NAME = """
from layerplan import *
import layerplan

for name in set(dir(layerplan)) - set(layerplan.__all__):
    try:
        getattr(layerplan, name)
    except InputError as error:
        print(name, error)
"""


@pytest.mark.parametrize(("missing", "extra"), [("onnx", "board"), ("onnxruntime", "runtime"), ("psutil", "board")])
def test_each_name_that_needs_the_runtime_says_so(missing, extra):
    program = f"import sys; sys.modules.update({missing}=None, torch=None)\n{EVERY_NAME}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr == ""
    refusals = dict(line.split(" ", 1) for line in done.stdout.splitlines())
    assert refusals.keys() >= {"Executor", "profile", "run", "split", "split_model", "report_run"}
    assert all(f'pip install ".[{extra}]"' in message for message in refusals.values())
