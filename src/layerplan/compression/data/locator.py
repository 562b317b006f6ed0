"""Finding the files that a dataset names, when the paths were written on another machine."""

import os
from collections.abc import Iterable
from pathlib import Path

from layerplan.compression.data.split_names import split_of_whole_name


class Locator:
    """Looks for stated paths in some folders, allowing for stale prefixes, backslashes and another letter case."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self._folders = list(dict.fromkeys(folders))
        self._children: dict[Path, dict[str, Path]] = {}  # each folder's entries, by exact and by case-folded name

    def file(self, stated: str) -> Path | None:
        """The file at the longest ending of `stated` that exists: data/images/a.jpg may be images/a.jpg."""
        return next(filter(os.path.isfile, self._candidates(stated, 1)), None)

    def file_or_folder(self, stated: str) -> Path | None:
        """Find a path as `file` does, but a folder too.

        A missing test/images is never taken to be the folder `images`.
        """
        parent = Path(stated.replace("\\", "/")).parent.name
        # Where a folder's parent is named for a split, such as `test`, the parent must match too.
        shortest = 2 if split_of_whole_name(parent) and not Path(stated).suffix else 1
        return next(filter(os.path.exists, self._candidates(stated, shortest)), None)

    def _candidates(self, stated: str, shortest: int) -> Iterable[Path]:
        """Where the path may be, likeliest first. At least its last `shortest` parts are kept."""
        path = Path(stated.replace("\\", "/"))
        yield from (folder / path for folder in self._folders)
        parts = [part for part in path.parts if part not in (path.anchor, "..")]
        for first in range(len(parts) - shortest + 1):
            for folder in self._folders:
                found = self.below(folder, *parts[first:])
                if found:
                    yield found

    def below(self, folder: Path, *names: str) -> Path | None:
        """The path `folder`/`names` if it exists, in that letter case or else in another."""
        for name in names:
            if folder not in self._children:
                children = sorted(folder.glob("*"))
                self._children[folder] = {child.name.casefold(): child for child in children}
                self._children[folder] |= {child.name: child for child in children}
            known = self._children[folder]
            child = known.get(name) or known.get(name.casefold())
            if not child:
                return None
            folder = child
        return folder
