"""Pydantic's types, described as Skillway's own are. Pydantic is imported only for an annotation that uses it."""

import importlib
import json
from collections.abc import Callable
from typing import Any

from ._json import MASK
from ._results import Json


def is_pydantics(note: object) -> bool:
    """Whether it is a `Field(...)`, a constraint or a validator, which only Pydantic can apply."""
    return type(note).__module__.partition(".")[0] in ("pydantic", "annotated_types")


def adapt(kind: Any, is_output: bool) -> tuple[Json, Callable[[Any], Any]]:
    """A type's schema, and what reads a value of it."""
    adapter = importlib.import_module("pydantic").TypeAdapter(kind)
    schema = adapter.json_schema(mode="serialization" if is_output else "validation")
    schema = _written_out(schema, schema.pop("$defs", {}), (), is_output)
    # As JSON, or a strict model would refuse a date's text.
    return schema, lambda value: adapter.validate_json(json.dumps(value))


def _written_out(part: Any, definitions: Json, within: tuple[str, ...], is_output: bool) -> Any:
    """A Pydantic model's schema with no references, since those would break inside another schema."""
    if isinstance(part, list):
        return [_written_out(item, definitions, within, is_output) for item in part]
    if not isinstance(part, dict):
        return part
    written = {key: _written_out(value, definitions, within, is_output) for key, value in part.items()}
    # Skillway would fill the mask in. With no default in the schema, the model uses its own.
    if "properties" in part and part.get("type") == "object":
        for field in written["properties"].values():
            if MASK in repr(field.get("default")):
                del field["default"]
    if isinstance(part.get("$ref"), str):
        name = written.pop("$ref").rpartition("/")[2]
        # The model itself checks what lies deeper.
        target = {} if name in within else definitions[name]
        return _written_out(target, definitions, (*within, name), is_output) | written
    if is_output and part.get("type") == "object" and "properties" in part:
        written["properties"] = {name: may_be_empty(field) for name, field in written["properties"].items()}
    if part.get("type") != "string":
        return written
    if part.get("format") == "password":
        written["sensitive"] = True
    if is_output:
        # A time in a result need not have a zone.
        if part.get("format") in ("date-time", "time"):
            del written["format"]
        return {"minLength": 0} | written
    return written | {"format": "path"} if part.get("format") in ("file-path", "directory-path") else written


def may_be_empty(field: Json) -> Json:
    """A result's union or `Any` may hold an empty text, as its `str` may."""
    return field if "type" in field else {"minLength": 0} | field
