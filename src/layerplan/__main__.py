"""`python -m layerplan`, which does what the `layerplan` command does."""

import os
import sys

# Python puts the current folder first on its path, where a file such as `random.py` would hide a library.
# So could `pathlib.py`, which is why this uses `os.path`.
if os.path.isdir(sys.path[0]) and os.path.samefile(sys.path[0], os.curdir):  # noqa: PTH112, PTH121
    sys.path.append(sys.path.pop(0))

from layerplan.cli import main

main()
