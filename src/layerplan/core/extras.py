"""The check that an optional extra, such as `layerplan[onnx]`, is installed before a feature needs it."""

import importlib.util

from layerplan.core.errors import InputError


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Raise `InputError` with the install command, unless `module`, which the extra provides, is installed.

    `purpose` names the feature in the message. The module is looked for, and not imported.
    """
    if importlib.util.find_spec(module) is None:
        raise InputError(
            f'{purpose} needs the {extra} extra; run `pip install ".[{extra}]"` in layerplan\'s folder, '
            f'or `pip install "layerplan[{extra}] @ git+URL"` with its git URL'
        )
