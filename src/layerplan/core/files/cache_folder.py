"""The folder in which layerplan keeps what is slow to make, such as compiled kernels and TensorRT's engines."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """Return layerplan's folder among the user's caches. It may not exist yet.

    For a user without a home, this is a path under /dev/null, so that any attempt to write there fails.
    """
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (Path raises without a home)
    # Without a home the ~ stays, and would become a folder in the working directory.
    return Path(os.devnull if caches.startswith("~") else caches, "layerplan")
