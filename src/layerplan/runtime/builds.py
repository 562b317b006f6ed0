"""The check that exactly one build of ONNX Runtime is installed.

`onnxruntime`, `onnxruntime-gpu` and `onnxruntime-openvino` all write the same folder, and pip lets one overwrite
another. Uninstalling either then removes the files of both.
"""

import json
import shlex
import sys
from importlib.metadata import PathDistribution
from pathlib import Path

from layerplan.core.errors import InputError

CPU_BUILD = "onnxruntime"
PACKAGE_FILE = "onnxruntime/__init__.py"
"""The file that every build installs, and that add-ons such as `onnxruntime-extensions` do not."""


def require_one_build() -> None:
    """Raise `InputError` if a build is overwritten, hidden or partly removed. Its message gives the commands to run."""
    by_folder = [builds for entry in sys.path if (builds := _builds_in(Path(entry)))]
    if not by_folder:
        return
    imported = by_folder[0]  # Python takes the first folder that has one
    if len(imported) > 1:
        names = " and ".join(build.name for build in imported)
        raise InputError(f"{names} are installed over each other, so a GPU or NPU may go unused. {_repair(imported)}")
    build = imported[0]
    if not Path(str(build.locate_file(PACKAGE_FILE))).exists():
        raise InputError(f"{build.name} has lost its files, as when another build is uninstalled. {_repair(imported)}")
    hidden = [other.name for builds in by_folder[1:] for other in builds if other.name != CPU_BUILD]
    if build.name == CPU_BUILD and hidden:
        raise InputError(
            f"{CPU_BUILD}, which has only the CPU, hides {hidden[0]} in another folder. Remove it:\n"
            f"  {_uninstall_command(imported)}"
        )


def _builds_in(folder: Path) -> list[PathDistribution]:
    """Return the builds that are recorded as installed in a folder, in the order of their names."""
    packages = [PathDistribution(path) for path in folder.glob("onnxruntime*.dist-info")]
    builds = [package for package in packages if f"\n{PACKAGE_FILE}," in f"\n{package.read_text('RECORD')}"]
    return sorted(builds, key=lambda build: build.name)


def _repair(builds: list[PathDistribution]) -> str:
    """Say how to remove all these builds, and install again the one that has an accelerator."""
    kept = next((build for build in builds if build.name != CPU_BUILD), builds[0])
    url = json.loads(kept.read_text("direct_url.json") or "{}").get("url")
    # Without its dependencies, since a newer NumPy can break a vendor's build.
    install = _pip_command(kept, "install", "--no-deps", url or f"{kept.name}=={kept.version}")
    advice = f"To keep {kept.name}, run both of these:\n  {_uninstall_command(builds)}\n  {install}"
    if url:
        return advice
    return f"{advice}\nIf it came from a vendor's index, as on a Jetson, add that --index-url to the second command."


def _uninstall_command(builds: list[PathDistribution]) -> str:
    return _pip_command(builds[0], "uninstall", "-y", *(build.name for build in builds))


def _pip_command(build: PathDistribution, *arguments: str) -> str:
    """Return a command for the installer that installed `build`. An environment that uv made has no pip."""
    if (build.read_text("INSTALLER") or "").strip() == "uv":
        return shlex.join(["uv", "pip", *arguments, "--python", sys.executable])
    return shlex.join([sys.executable, "-m", "pip", *arguments])
