"""JSON Schemas of the shorthands that files may use, such as `100/3` for a period, which the types do not show."""

from collections.abc import Callable
from typing import Any, get_args

from pydantic import BaseModel

from layerplan.core import limits
from layerplan.core.fields import NUMBER, Exact, Name, Names, PositiveExact, Version
from layerplan.instances.mapping import values
from layerplan.instances.mapping.accelerator import Element
from layerplan.instances.mapping.network import Edge, Network, Node
from layerplan.instances.scheduling import problem as workload
from layerplan.instances.scheduling.hardware import Device, Hardware
from layerplan.instances.scheduling.steps import CALL, Step
from layerplan.instances.selection.problem import METRICS, Metrics
from layerplan.runtime.governor.ladder import RESOURCES
from layerplan.runtime.governor.replay.levels import WrittenLevel

Schema = dict[str, Any]


def either(*choices: Schema) -> Schema:
    """A schema that accepts any of the choices, with nested choices flattened and repeats dropped."""
    flat = [x for choice in choices for x in (choice["anyOf"] if choice.keys() == {"anyOf"} else [choice])]
    return {"anyOf": [choice for index, choice in enumerate(flat) if choice not in flat[:index]]}


def text(pattern: str) -> Schema:
    """A schema for text that matches the pattern, with any spaces around it."""
    return {"type": "string", "pattern": rf"^\s*({pattern})\s*$"}


def numeric(number: Schema) -> Schema:
    """A schema that accepts the number in quotes too."""
    return either(number, text(NUMBER.pattern))


def _in_any_case(words: list[str]) -> str:
    return "|".join("".join(f"[{x}{x.upper()}]" if x.isalpha() else x for x in word) for word in words)


def any_case(words: list[str]) -> Schema:
    """A schema for one of the words in any case. They are also listed as they are, for editors to offer."""
    return either({"enum": words}, text(_in_any_case(words)))


def _by_name(value: Schema) -> Schema:
    """A schema for a mapping from names to such values, any of which may be blank."""
    return {"type": "object", "additionalProperties": either(value, NULL)}


NULL = {"type": "null"}
NAME = {"type": ["string", "number"], "minLength": 1}
NAMES = either({"type": "array", "items": NAME}, NAME)
TIME = numeric({"type": "number", "minimum": 0})
FRACTION = text(rf"{NUMBER.pattern}(\s*/\s*{NUMBER.pattern})?")
EXACT = either({"type": "number", "minimum": 0}, FRACTION)
AUTO = any_case(["auto"])

_BY_TYPE: list[tuple[Any, Schema]] = [
    (Name, NAME),
    (Exact, EXACT),
    (PositiveExact, either({"type": "number", "exclusiveMinimum": 0}, FRACTION)),
    (Version, {"enum": [1, "1"]}),
    (Names, NAMES),
    (values.Names, NAMES),
    (values.Link, {"type": "array", "items": NAME, "minItems": 2, "maxItems": 2}),
]
BY_VALIDATOR = {note.func: result for hint, result in _BY_TYPE for note in get_args(hint) if hasattr(note, "func")}
"""The same schemas by the validator function in each `Annotated` type, which pydantic's core schema holds."""


def of_key(model: type[BaseModel], name: str, typed: Schema, reference: Callable[[type[BaseModel]], Schema]) -> Schema:
    """What the field `name` may hold, given the schema `typed` of its type. `reference` gives any model's schema."""
    match name:
        case "layers":
            return either(typed, {"type": "string", "description": "A CSV table, relative to this file."})
        case "time" | "power" if issubclass(model, workload.Layer):
            return _by_name(TIME)
        case "transfer":
            return _by_name(either(TIME, _by_name(TIME)))
        case "release":
            return either(EXACT, AUTO)
        case "max_hops":
            return either(numeric({"type": "integer", "minimum": 1}), AUTO)
        case "count" if model is Device:
            return numeric({"type": "integer", "minimum": 1, "maximum": limits.DEVICES})
        case "call" if model is Step:
            return {"type": "string", "pattern": f"^{CALL.pattern}$"}
        case "unit":
            return either(typed, text("[µμ][sS]"))
        case "devices" if issubclass(model, Hardware):
            return {"type": "array", "items": either(NAME, reference(Device))}
    if get_args(Metrics)[-1] in model.model_fields[name].metadata:  # the field's type is `Metrics`
        amount = typed["additionalProperties"]
        return {
            "type": "object",
            "properties": dict.fromkeys(METRICS, amount),
            "patternProperties": {f"^({_in_any_case(list(METRICS))})$": amount},
            "additionalProperties": False,
        }
    return typed


def of_model(model: type[BaseModel], typed: Schema) -> Schema:
    """What may stand for a `model`, given the schema of its keys."""
    keys = typed["properties"]
    if model is Step:
        typed["oneOf"] = [{"required": [key], "properties": {key: {"type": "string"}}} for key in ("call", "model")]
    if issubclass(model, Hardware):  # a file for `profile` may leave its devices to that command
        typed["required"].remove("devices")
        has_steps = {"properties": {"tasks": {"contains": {"required": ["steps"]}}}}
        typed |= {"if": has_steps, "else": {"required": ["devices"]}}
    if model is Network:
        keys["model"] = either({"type": "string"}, NULL) | {"description": "An ONNX file, in place of nodes and edges."}
    if model is WrittenLevel:
        shares = {name: TIME | {"description": f"Its share of the board's {name}."} for name in RESOURCES}
        by_name = {"type": "object", "properties": shares, "additionalProperties": False}
        keys["footprint"] = either(keys["footprint"], by_name) | {"description": keys["footprint"]["description"]}
        keys |= shares | {key: {"description": "As `plan --ladder` writes it."} for key in ("choice", "tasks")}
        del typed["required"]
    if model in (Element, Node):
        return either(typed, NAME)
    if model is Edge:
        keys |= {"source": keys["from"], "target": keys["to"]}
        del typed["required"]
        typed["allOf"] = [{"oneOf": [{"required": [x]} for x in end]} for end in (("from", "source"), ("to", "target"))]
        short = {"type": "array", "prefixItems": [NAME, NAME, keys["traffic"]], "minItems": 2, "maxItems": 3}
        return either(typed, short)
    return typed
