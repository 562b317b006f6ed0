"""Recognising the names that people and labelling tools give to the train, validation and test splits."""

import re
from pathlib import Path
from typing import Literal

Split = Literal["train", "validation", "test"]
StatedSplit = Split | Literal["trainval"]
"""A split as a dataset names it. Images of `trainval` are for training, unless validation or test has them too."""

WORDS: dict[str, StatedSplit] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("trainval", "trainvalid", "trainvalidation"), "trainval"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "validating", "minival"), "validation"),
    **dict.fromkeys(("test", "testing", "holdout", "heldout"), "test"),
}
"""The words that name a split even inside a longer name, such as street_val_v2."""
WHOLE_NAMES: dict[str, StatedSplit] = {
    **WORDS,
    **dict.fromkeys(("trn", "trains"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "eval", "evaluation", "vali", "validations"), "validation"),
    **dict.fromkeys(("tst", "tests"), "test"),
}
"""The names that stand for a split on their own. Some are too common to count as words, as dev is in dev_boards."""
FILLER = "(?:annotations?|coco|data|images?|imgs?|instances|labels?|list|obj|set|split|subset)*"
"""A pattern for the words that may surround a split's name without changing what it means."""
WHOLE_NAME = re.compile(f"{FILLER}({'|'.join(WHOLE_NAMES)}){FILLER}")


def split_of_whole_name(name: str) -> StatedSplit | None:
    """The split that a name stands for as a whole, as with Validation, test-set or instances_val2017."""
    match = WHOLE_NAME.fullmatch(re.sub(r"[\W\d_]", "", name.lower()))
    return WHOLE_NAMES[match[1]] if match else None


def split_of_names(*names: str) -> StatedSplit | None:
    """The split of the first name that stands for one as a whole.

    If none does, it is that of the first of the `WORDS` inside any name, such as val in street_val_v2.
    """
    for name in names:
        split = split_of_whole_name(name)
        if split:
            return split
    # Words also divide at capitals, as in StreetVal.
    words = (word.lower() for name in names for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name))
    return next((WORDS[word] for word in words if word in WORDS), None)


def split_of_path(path: Path, root: Path) -> StatedSplit | None:
    """The split that a path below `root` names, as images/val does. The last such name in the path counts."""
    parts = path.relative_to(root).parts if path.is_relative_to(root) else ()
    return split_of_names(*reversed(parts))
