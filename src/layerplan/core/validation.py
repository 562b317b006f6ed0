"""Validation with pydantic, whose errors become one message that names the place, the value and the fix."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.fields import not_a_number

Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], document: object) -> Model:
    """Return `document` as an instance of `model`, or raise `InputError` about its first mistake."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        first = error.errors(include_url=False)[0]
    path = first["loc"][:-1] if first["type"] == "missing" else first["loc"]
    place = place_in(document, path)
    raise InputError(f"{place}: {_cause(first)}" if place else _cause(first))


def validated_options(model: type[Model], options: dict[str, Any]) -> Model:
    """Validate keyword settings as `validated` does, but report an unknown key as an unknown option."""
    for key in options:
        if key not in model.model_fields:
            raise InputError(unknown("option", key, model.model_fields))
    return validated(model, options)


def place_in(document: Any, path: tuple[int | str, ...]) -> str:
    """Spell a path such as ("tasks", 1, "layers", 2) as `tasks[1] "lanes", layer "conv3"`."""
    parts: list[str] = []
    for key in path:
        if isinstance(key, str):
            parts.append(key if key.isidentifier() else quoted(key))
            document = document.get(key) if isinstance(document, dict) else None
            continue
        document = document[key] if isinstance(document, list) and 0 <= key < len(document) else None
        name = document.get("name") if isinstance(document, dict) else None
        if not parts:
            parts.append(f"[{key}]")
        elif name and len(parts) > 1:
            # A named item of a nested list takes the singular of the list's key, as in `layer "conv3"`.
            parts[-1] = f"{parts[-1].removesuffix('s')} {quoted(name)}"
        else:
            parts[-1] += f"[{key}] {quoted(name)}" if name else f"[{key}]"
    return ", ".join(parts)


def _cause(error: ErrorDetails) -> str:
    """Reword one of pydantic's errors for a user who wrote a file, and knows nothing of Python's types."""
    value = quoted(error["input"])
    match error["type"]:
        case "value_error":
            return str(error["ctx"]["error"])
        case "missing" if isinstance(error["loc"][-1], int):
            return f"the list is too short; add item {error['loc'][-1] + 1}"
        case "missing":
            return f"the key {quoted(error['loc'][-1])} is missing or empty; add it"
        case "float_parsing" | "float_type" | "finite_number":
            return not_a_number(error["input"])
        case "list_type" | "tuple_type":
            return f"expected a list such as [a, b], not {value}"
        case "dict_type" | "model_type":
            return f"expected `key: value` pairs, not {value}"
        case "too_long" | "too_short":
            return str(error["msg"].replace("Tuple", "List").replace(" after validation", "")).lower()
        case _:
            return f"{error['msg'].replace('Input should', 'it should')}, not {value}"
