"""Find ONNX Runtime's C header and library. Run as a script, install them from conda-forge if there are none.

The Python wheel has the library, but not the header.
"""

import os
import shutil
import subprocess
from pathlib import Path

INSTALLED = Path(__file__).resolve().parents[2] / ".tools" / "onnxruntime"
INSTALLERS = ("micromamba", "mamba", "conda")


def find_onnxruntime():
    """The folder with its include/ and lib/, or None."""
    if given := os.environ.get("ONNXRUNTIME"):
        return Path(given).resolve()
    return INSTALLED if (INSTALLED / "lib" / "libonnxruntime.so").exists() else None


def install():
    """Install it, and return whether that worked."""
    installer = next(filter(None, map(shutil.which, INSTALLERS)), None)
    options = ["--yes", "--quiet", "--prefix", INSTALLED, "--override-channels", "--channel", "conda-forge"]
    return installer and subprocess.run([installer, "create", *options, "onnxruntime-cpp=*=*cpu"]).returncode == 0


if __name__ == "__main__" and not find_onnxruntime() and not install():
    print("The tests of the C callback for ONNX Runtime will be skipped. Install micromamba, or set ONNXRUNTIME=DIR.")
