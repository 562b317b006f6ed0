"""Optional libraries."""

import importlib.util

from layerplan.core.errors import InputError


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Refuse `purpose` with the install command, unless the extra's `module` is there. This does not import it."""
    if importlib.util.find_spec(module) is None:
        raise InputError(
            f'{purpose} needs the {extra} extra; run `pip install ".[{extra}]"` in layerplan\'s folder, '
            f'or `pip install "layerplan[{extra}] @ git+URL"` with its git URL'
        )
