"""pydantic's schema of a type, widened to what its file may hold and closed to unknown keys."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from layerplan.reports.schemas import spellings
from layerplan.reports.schemas.descriptions import descriptions_of
from layerplan.reports.schemas.spellings import NAME, NULL, any_case, either, numeric


class FileSchemaGenerator(GenerateJsonSchema):
    """Generates the JSON Schema of a file as users may type it. pydantic calls one method for each kind of type."""

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        """Accept a number in quotes too."""
        return numeric(super().float_schema(schema))

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        """Accept a whole number in quotes too."""
        return numeric(super().int_schema(schema))

    def function_plain_schema(self, schema: core_schema.PlainValidatorFunctionSchema) -> JsonSchemaValue:
        """Describe a type that a validator reads on its own, by the spellings that it accepts."""
        return dict(spellings.BY_VALIDATOR.get(schema["function"]["function"], {}))

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        """Describe a type with a validator in front: by its spellings, or as a keyword in any case."""
        if spelling := spellings.BY_VALIDATOR.get(schema["function"]["function"]):
            return dict(spelling)
        result = super().function_before_schema(schema)
        return any_case(result["enum"]) if "enum" in result else result

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        """Leave names as keys unconstrained, since every key in JSON is text."""
        result = super().dict_schema(schema)
        if result.get("propertyNames") == NAME:
            del result["propertyNames"]
        return result

    def field_title_should_be_set(self, schema: Any) -> bool:
        """Leave out titles, which would only repeat the keys."""
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        """Add each key's shorthands and description, and forbid unknown keys."""
        model: type[BaseModel] = schema["cls"]
        result = super().model_schema(schema)
        described = descriptions_of(model)
        keys = result["properties"]
        for name, field in model.model_fields.items():
            key = field.alias or name
            default = keys[key].pop("default", None)
            value = spellings.of_key(model, name, keys[key], self._reference)
            # A key left blank counts as left out.
            keys[key] = dict(value) if field.is_required() else either(value, NULL)
            keys[key] |= {"description": described[name]} if name in described else {}
            keys[key] |= {"default": default} if default not in (None, []) else {}
        result.pop("description", None)  # a class's docstring speaks of Python
        return spellings.of_model(model, result | {"additionalProperties": False})

    def _reference(self, model: type[BaseModel]) -> JsonSchemaValue:
        model.model_rebuild()
        return self.generate_inner(model.__pydantic_core_schema__)
