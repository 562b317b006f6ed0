"""pydantic's schema of a type, widened to what its file may hold and closed to unknown keys."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from layerplan.reports.schemas import spellings
from layerplan.reports.schemas.descriptions import descriptions_of
from layerplan.reports.schemas.spellings import NAME, NULL, any_case, either, numeric


class AsTyped(GenerateJsonSchema):
    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        return numeric(super().float_schema(schema))

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return numeric(super().int_schema(schema))

    def function_plain_schema(self, schema: core_schema.PlainValidatorFunctionSchema) -> JsonSchemaValue:
        return dict(spellings.BY_VALIDATOR.get(schema["function"]["function"], {}))

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        if spelling := spellings.BY_VALIDATOR.get(schema["function"]["function"]):
            return dict(spelling)
        made = super().function_before_schema(schema)
        return any_case(made["enum"]) if "enum" in made else made

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        made = super().dict_schema(schema)
        if made.get("propertyNames") == NAME:
            del made["propertyNames"]
        return made

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        model: type[BaseModel] = schema["cls"]
        made, described = super().model_schema(schema), descriptions_of(model)
        keys = made["properties"]
        for name, field in model.model_fields.items():
            key = field.alias or name
            default = keys[key].pop("default", None)
            value = spellings.of_key(model, name, keys[key], self._reference)
            # A key left blank counts as left out.
            keys[key] = dict(value) if field.is_required() else either(value, NULL)
            keys[key] |= {"description": described[name]} if name in described else {}
            keys[key] |= {"default": default} if default not in (None, []) else {}
        made.pop("description", None)  # a class's docstring speaks of Python
        return spellings.of_model(model, made | {"additionalProperties": False})

    def _reference(self, model: type[BaseModel]) -> JsonSchemaValue:
        model.model_rebuild()
        return self.generate_inner(model.__pydantic_core_schema__)
