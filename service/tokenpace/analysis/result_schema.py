"""Generates `data/latest.schema.json` from the model of the result."""

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from tokenpace.analysis.json_values import Json
from tokenpace.analysis.result import Result

# Other schemas may refer to these definitions, so they keep their published names.
_DEFINITIONS = {
    "TargetResult": "entry",
    "WorkloadResult": "reading",
    "SweepResult": "sweep",
    "LevelResult": "level",
    "FigureResult": "figure",
}


class _OpenSchema(GenerateJsonSchema):
    def normalize_name(self, name: str) -> str:
        return _DEFINITIONS.get(name) or super().normalize_name(name)

    def field_title_should_be_set(self, schema: CoreSchema | object) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        generated = super().model_schema(schema)
        generated.pop("additionalProperties", None)  # later releases may add keys
        return generated


def result_schema() -> Json:
    schema = Result.model_json_schema(schema_generator=_OpenSchema)
    return {"$schema": _OpenSchema.schema_dialect, **schema, "title": "tokenpace data/latest.json"}
