"""From a Python type to its JSON Schema, and from JSON that meets the schema back to that type."""

import dataclasses
import datetime
import decimal
import enum
import inspect
import json
import pathlib
import re
import types
import typing
import uuid
from collections import abc
from collections.abc import Callable, Iterable
from typing import Any

from . import _json, _pydantic
from ._results import Json

EMPTY = inspect.Parameter.empty
UNSTATED = object()
"""The default of a field that may be left out, when its value is not for a schema to tell."""

JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
DECIMAL = r"^-?\d+(\.\d+)?$"


def _same(value: Any) -> Any:
    return value


def _utc(text: str) -> str:
    # Python 3.10 does not read a `Z`.
    return text.upper().replace("Z", "+00:00")


SCALARS: dict[Any, tuple[Json, Callable[[Any], Any]]] = {
    Any: ({}, _same),
    object: ({}, _same),
    type(None): ({"type": "null"}, _same),
    bool: ({"type": "boolean"}, _same),
    int: ({"type": "integer"}, int),
    float: ({"type": "number"}, float),
    str: ({"type": "string"}, _same),
    decimal.Decimal: (
        {"type": ["number", "string"], "pattern": DECIMAL},
        lambda number: decimal.Decimal(str(number)),
    ),
    datetime.date: ({"type": "string", "format": "date"}, datetime.date.fromisoformat),
    datetime.datetime: ({"type": "string", "format": "date-time"}, lambda t: datetime.datetime.fromisoformat(_utc(t))),
    datetime.time: ({"type": "string", "format": "time"}, lambda text: datetime.time.fromisoformat(_utc(text))),
    uuid.UUID: ({"type": "string", "format": "uuid"}, uuid.UUID),
    pathlib.Path: ({"type": "string", "format": "path"}, pathlib.Path),
}
# As `_json` writes them. Skillway takes an empty required text for a missing one, but a `str` may well be empty.
WRITTEN_AS_TEXT = (str, decimal.Decimal, datetime.datetime, datetime.time, pathlib.Path)
COLLECTIONS: dict[Any, Callable[[Iterable[Any]], Any]] = {
    **dict.fromkeys([list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable], list),
    **dict.fromkeys([set, abc.Set], set),
    frozenset: frozenset,
    tuple: tuple,
}


@dataclasses.dataclass(frozen=True)
class Shape:
    """`schema` leaves `None` out, since a field that may be absent is clearer to models and to the binder."""

    schema: Json
    read: Callable[[Any], Any]
    nullable: bool = False

    def json_types(self) -> list[str]:
        stated = self.schema.get("type", [*JSON_TYPES.values()])
        return [stated] if isinstance(stated, str) else list(stated)

    def whole(self) -> Json:
        if not self.nullable or not self.schema:
            return self.schema
        if "type" in self.schema and "enum" not in self.schema:
            return {**self.schema, "type": [*self.json_types(), "null"]}
        inner = {key: value for key, value in self.schema.items() if key in ("type", "enum", "anyOf")}
        outer = {key: value for key, value in self.schema.items() if key not in inner}
        return {"anyOf": [inner, {"type": "null"}], **outer}

    def decode(self, value: Any) -> Any:
        return None if value is None else self.read(value)


@dataclasses.dataclass(frozen=True)
class Field:
    name: str
    kind: Any
    default: Any = EMPTY


def hints(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except NameError as error:
        raise TypeError(f"an annotation of {owner.__name__} names something that is not global: {error}") from None


@dataclasses.dataclass(frozen=True)
class Shapes:
    """Describes what a function takes, or with `is_output` what it gives."""

    is_output: bool = False
    within: tuple[Any, ...] = ()

    def of(self, kind: Any) -> Shape:
        origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)
        if origin is typing.Annotated:
            shape = self.of_pydantic(kind) if any(map(_pydantic.is_pydantics, arguments[1:])) else self.of(arguments[0])
            notes = [{"description": note} if isinstance(note, str) else note for note in arguments[1:]]
            added = {key: value for note in notes if isinstance(note, dict) for key, value in note.items()}
            return dataclasses.replace(shape, schema=shape.schema | added)
        if _requirement(kind):
            return self.of(arguments[0])
        if origin in (typing.Union, types.UnionType):
            return self.union(arguments)
        if origin is typing.Literal:
            return _choice(arguments)
        if inner := getattr(kind, "__supertype__", None) or getattr(kind, "__value__", None):
            return self.inside(kind).of(inner)
        if self.is_output and origin in WRITTEN_AS_TEXT:
            return Shape({"type": "string", "minLength": 0}, _same)
        if origin in SCALARS:
            return Shape(*SCALARS[origin])
        if origin is tuple and arguments and arguments[-1] is not ...:
            parts = [self.of(argument) for argument in arguments]
            schema = {"type": "array", "prefixItems": [part.whole() for part in parts]}
            schema |= {"minItems": len(parts), "maxItems": len(parts)}  # type: ignore[dict-item]
            return Shape(schema, lambda items: tuple(part.decode(item) for part, item in zip(parts, items)))
        if origin in COLLECTIONS:
            item = self.of(arguments[0] if arguments else Any)
            collect = COLLECTIONS[origin]
            return Shape({"type": "array", "items": item.whole()}, lambda items: collect(map(item.decode, items)))
        if origin in (dict, abc.Mapping, abc.MutableMapping):
            return self.mapping(*(arguments or (str, Any)))
        if isinstance(origin, type):
            return self.of_class(origin)
        hint = "; this Python reads no quoted name inside another type" if isinstance(kind, str) else ""
        raise TypeError(f"{kind!r} has no JSON Schema{hint}")

    def inside(self, kind: Any) -> "Shapes":
        if kind in self.within:
            raise TypeError(f"{kind.__name__} holds itself; annotate the inner one as `Any`")
        return dataclasses.replace(self, within=(*self.within, kind))

    def of_class(self, kind: Any) -> Shape:
        if issubclass(kind, enum.Enum):
            return _choice(list(kind))
        if hasattr(kind, "__required_keys__"):
            fields = []
            for name, hint in hints(kind).items():
                # With postponed annotations, `__required_keys__` overlooks these marks.
                required = _requirement(hint) == "Required" if _requirement(hint) else name in kind.__required_keys__
                fields.append(Field(name, hint, EMPTY if required else UNSTATED))
            return self.inside(kind).record(fields, dict)
        if dataclasses.is_dataclass(kind):
            known, fields = hints(kind), []
            for field in dataclasses.fields(kind):
                default = EMPTY if field.default is dataclasses.MISSING else field.default
                if field.init or self.is_output:
                    has_factory = field.default_factory is not dataclasses.MISSING
                    fields.append(Field(field.name, known[field.name], UNSTATED if has_factory else default))
            return self.inside(kind).record(fields, typing.cast(Any, kind))
        if hasattr(kind, "model_json_schema") or hasattr(kind, "get_secret_value"):
            return self.of_pydantic(kind)
        raise TypeError(f"{kind.__name__} has no JSON Schema; use a dataclass, a TypedDict or a built-in type")

    def of_pydantic(self, kind: Any) -> Shape:
        return Shape(*_pydantic.adapt(kind, self.is_output))

    def union(self, kinds: tuple[Any, ...]) -> Shape:
        shapes = [self.of(kind) for kind in kinds if kind is not type(None)]
        nullable = len(shapes) < len(kinds) or any(shape.nullable for shape in shapes)
        if len(shapes) == 1:
            return dataclasses.replace(shapes[0], nullable=nullable)

        def read(value: Any) -> Any:
            given = JSON_TYPES[type(value)]
            fitting = [shape for shape in shapes if _fits(shape.schema, value)] or shapes
            *first, last = sorted(fitting, key=lambda shape: given not in shape.json_types())
            for shape in first:
                try:
                    return shape.read(value)
                except (ArithmeticError, KeyError, TypeError, ValueError):
                    continue
            return last.read(value)

        return Shape({"anyOf": [shape.schema for shape in shapes]}, read, nullable)

    def mapping(self, key: Any, value: Any) -> Shape:
        if key not in (str, Any) and (not self.is_output or self.of(key).schema.get("type") in ("array", "object")):
            raise TypeError("the keys of a JSON object are `str`")
        item = self.of(value)
        schema = {"type": "object", "additionalProperties": item.whole() or True}
        return Shape(schema, lambda members: {name: item.decode(member) for name, member in members.items()})

    def record(self, fields: list[Field], build: Callable[..., Any]) -> Shape:
        shapes, properties, required = {}, {}, []
        implied: Json = {}
        for field in fields:
            try:
                shape = shapes[field.name] = self.of(field.kind)
            except TypeError as error:
                raise TypeError(f"`{field.name}`: {error}") from None
            if field.default is EMPTY and shape.nullable:
                implied[field.name] = None
            elif field.default is EMPTY:
                required.append(field.name)
            # Skillway drops a `null` for a parameter that cannot take it, which leaves `None` as the default.
            is_parameter = not self.is_output and not self.within
            if is_parameter and (field.default is None or field.default is EMPTY):
                properties[field.name] = shape.schema
            else:
                whole = dataclasses.replace(shape, nullable=shape.nullable or field.default is None).whole()
                properties[field.name] = (
                    _pydantic.may_be_empty(whole) if self.is_output else whole | _stated(field.default, shape)
                )

        def read(members: Json) -> Any:
            return build(**implied | {name: shapes[name].decode(member) for name, member in members.items()})

        schema = {"type": "object", "properties": properties, "required": required}
        return Shape(schema if self.is_output else schema | {"additionalProperties": False}, read)


def _fits(schema: Json | bool, value: Any) -> bool:
    """Enough of JSON Schema to tell a union's members apart, since `int` would read 1.5 or "007" without complaint."""
    if isinstance(schema, bool):
        return schema
    given = {JSON_TYPES.get(type(value), "null")}
    if type(value) is int or (type(value) is float and value.is_integer()):
        given = {"integer", "number"}
    if "type" in schema and given.isdisjoint(Shape(schema, _same).json_types()):
        return False
    if not any(_fits(member, value) for member in schema.get("anyOf", [True])):
        return False
    if isinstance(value, list):
        places = schema.get("prefixItems", [schema.get("items", True)] * len(value))
        return len(places) == len(value) and all(map(_fits, places, value))
    if isinstance(value, dict):
        known, others = schema.get("properties", {}), schema.get("additionalProperties", True)
        is_whole = value.keys() >= {*schema.get("required", [])}
        return is_whole and all(_fits(known.get(name, others), member) for name, member in value.items())
    # Python cannot compile every pattern that an author may add, so only our own is tried.
    return schema.get("pattern") != DECIMAL or not isinstance(value, str) or bool(re.match(DECIMAL, value))


def _requirement(kind: Any) -> str | None:
    """Python 3.10 has these marks only in `typing_extensions`, so they are known by name."""
    name: str | None = getattr(typing.get_origin(kind), "_name", None)
    return name if name in ("Required", "NotRequired") else None


def _choice(options: Iterable[Any]) -> Shape:
    pairs = [(json.loads(_json.dumps(option)), option) for option in options]
    values = [value for value, _ in pairs if value is not None]
    kinds = {JSON_TYPES[type(value)] for value in values}
    schema = ({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": values}
    return Shape(schema, lambda given: pairs[[value for value, _ in pairs].index(given)][1], len(values) < len(pairs))


def _stated(default: Any, shape: Shape) -> Json:
    """A default goes in the schema, where an approver sees it, if it comes back from JSON as it is."""
    # A caller's path must be in the workspace and a caller's time needs a zone. The author's own need neither.
    is_checked = re.search('"format": "(path|time|date-time)"', _json.dumps(shape.schema))
    if default is EMPTY or default is UNSTATED or default is None or is_checked:
        return {}
    try:
        written = json.loads(_json.dumps(default))
        return {"default": written} if shape.decode(written) == default else {}
    except (*_json.UNWRITABLE, ArithmeticError, AttributeError):
        return {}
