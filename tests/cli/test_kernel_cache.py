"""Whatever has happened to the cache of compiled kernels, they give the right values."""

import os
import resource
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

KERNELS = """
from layerplan.core.jit.decorators import entry_point

@entry_point
def double(x):
    return 2 * x

@entry_point
def square(x):
    return x * x

print(double(3), double(1.25), square(3), "compiled", len(double.stats.cache_misses) + len(square.stats.cache_misses))
"""
ALL_COMPILED = "6 2.5 9 compiled 3\n"
NONE_COMPILED = "6 2.5 9 compiled 0\n"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)

    def run_(cache="cache", **settings):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
        command = [sys.executable, "kernels.py"]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, **settings)

    return run_


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def zeroed(content, share):
    start = int(share * len(content))
    return content[:start] + bytes(256) + content[start + 256 :]


DAMAGES = {
    "emptied or cut short": lambda a, b, c: [b"", b[:20], c[:-1]],
    "partly zeroed": lambda a, b, c: [zeroed(a, 0), zeroed(b, 0.05), zeroed(c, 0.5)],
    "swapped": lambda a, b, c: [b, c, a],
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_kernels_are_compiled_and_kept_again(run, tmp_path, damage):
    assert run().stdout == ALL_COMPILED
    files = files_in(tmp_path / "cache")
    for path, content in zip(files, DAMAGES[damage](*(path.read_bytes() for path in files)), strict=True):
        path.write_bytes(content)
    done = run()
    assert (done.stdout, done.stderr) == (ALL_COMPILED, "")
    assert run().stdout == NONE_COMPILED


def test_without_a_writable_cache_kernels_run_and_the_fix_is_named(run, tmp_path):
    done = run(cache="kernels.py/cache")
    assert (done.stdout, done.stderr.count("set XDG_CACHE_HOME")) == (ALL_COMPILED, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["kernels.py"]


def test_a_cache_that_fills_up_keeps_no_part_of_a_kernel(run, tmp_path):
    done = run(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
    assert (done.stdout, done.stderr.count("File too large")) == (ALL_COMPILED, 1)
    assert files_in(tmp_path / "cache") == []
