"""Building and running exported C projects."""

import shutil
import subprocess
import sys

import pytest

NEVER_LATE = 60_000
"""A deadline in ms that no stall reaches. A run of at most 16 periods then drops no job, even on a busy machine."""
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]

needs_compiler = pytest.mark.skipif(
    sys.platform != "linux" or not all(map(shutil.which, ("make", "cc", "g++"))),
    reason="this needs Linux, make, and C and C++ compilers",
)


def execute(folder, *command, status=0, **settings):
    """Run a command that must end with this status, and must not upset a sanitizer."""
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True, timeout=120, **settings)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Sanitizer" not in done.stderr, done.stderr
    assert "runtime error" not in done.stderr, done.stderr
    return done


def jobs_and_misses(printed):
    """Read the demo's lines as {name: (jobs, misses)}."""
    lines = (line.rsplit(" ", 3) for line in printed.splitlines() if not line.startswith("call "))
    return {name: (int(jobs), int(misses)) for name, jobs, misses, _ in lines}


def placed(**tasks):
    """A strictly periodic result, from each task's {layer: (device, start)}. The key `release` gives its release."""
    entries = []
    for name, slots in tasks.items():
        release = {"release": slots.pop("release")} if "release" in slots else {}
        layers = [{"name": layer, "device": device, "start": start} for layer, (device, start) in slots.items()]
        entries.append({"name": name, "layers": layers, **release})
    return {"tasks": entries}
