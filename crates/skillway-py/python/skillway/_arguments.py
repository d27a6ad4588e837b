"""Names a wrong argument. The native runtime can say only what kind of value it expected."""

from collections.abc import Callable, Mapping
from typing import Any

from ._errors import SkillwayError

KINDS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "str": ("a str", lambda value: isinstance(value, str)),
    "bool": ("True or False", lambda value: isinstance(value, bool)),
    "int": ("an int of 0 or more", lambda value: type(value) is int and value >= 0),
    "datetime": ("a datetime", lambda value: hasattr(value, "astimezone")),
    "Prompt": ("the whole result of `tools`", lambda value: isinstance(value, dict) and "skills" in value),
}


def check(method: Callable[..., Any], arguments: tuple[Any, ...], named: Mapping[str, Any]) -> None:
    """Goes by the text of the method's annotations, since `inspect` is slow to import."""
    by_place = method.__code__.co_varnames[1 : method.__code__.co_argcount]
    for name, value in [*zip(by_place, arguments), *named.items()]:
        kind, _, other = method.__annotations__.get(name, "").partition(" | ")
        if kind in KINDS and not (value is None and other == "None"):
            expected, fits = KINDS[kind]
            if not fits(value):
                given = value if value is None or isinstance(value, int) else f"a {type(value).__name__}"
                raise SkillwayError("invalid_request", f"`{name}` must be {expected}, not {given}")
