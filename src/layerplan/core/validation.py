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
    """Validate as `validated` does, but call an unknown key an option in the message."""
    for key in options:
        if key not in model.model_fields:
            raise InputError(unknown("option", key, model.model_fields))
    return validated(model, options)


def place_in(document: Any, path: tuple[int | str, ...]) -> str:
    """Spell a path such as ("tasks", 1, "layers", 2) as `tasks[1] "lanes", layer "conv3"`."""
    steps: list[str] = []
    for step in path:
        if isinstance(step, str):
            steps.append(step if step.isidentifier() else quoted(step))
            document = document.get(step) if isinstance(document, dict) else None
            continue
        document = document[step] if isinstance(document, list) and 0 <= step < len(document) else None
        name = document.get("name") if isinstance(document, dict) else None
        if not steps:
            steps.append(f"[{step}]")
        elif name and len(steps) > 1:
            steps[-1] = f"{steps[-1].removesuffix('s')} {quoted(name)}"
        else:
            steps[-1] += f"[{step}] {quoted(name)}" if name else f"[{step}]"
    return ", ".join(steps)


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
