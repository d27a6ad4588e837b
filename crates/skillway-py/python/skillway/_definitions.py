"""What a callable is made of: the `def` behind it, and the values that are bound to that."""

import functools
import inspect
import os
import re
from typing import Any

from ._docstrings import SECTION


class Definition:
    """Tells one function from another."""

    def __init__(self, body: Any) -> None:
        self.written, self.bound = _taken_apart(body)
        self.code = getattr(self.written, "__code__", None)
        self.origin = f"{self.written.__module__}.{self.written.__qualname__}"
        if self.code and self.code.co_name == "<lambda>":
            self.origin += f" on line {self.code.co_firstlineno}"

    def name_and_docstring(self) -> tuple[str, str]:
        """An object that can be called goes by its class."""
        kind = next((type(value) for value in self.bound if callable(value) and _is_call_of(value, self.written)), None)
        if kind is None:
            return self.written.__name__, inspect.getdoc(self.written) or ""
        texts = [kind.__doc__ or "", self.written.__doc__ or ""]
        # A dataclass with no docstring is given its signature for one.
        texts = [inspect.cleandoc(text) for text in texts if not text.startswith(f"{kind.__name__}(")]
        words = re.sub("(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", kind.__name__)
        # Whichever has the sections goes last, so that the other is part of the description.
        return words.lower(), "\n\n".join(sorted(texts, key=lambda text: bool(SECTION.search(text))))

    def revision(self) -> str:
        """What its cache is kept under."""
        # One source text does other things with another `self`, other bound arguments or another closure.
        if self.bound:
            return os.urandom(16).hex()
        try:
            return inspect.getfile(self.written) + inspect.getsource(self.written)
        except (OSError, TypeError):
            return repr(self.code and (self.code.co_code, self.code.co_consts, self.code.co_names))

    def clash(self, old: "Definition") -> str | None:
        """What it would displace. A definition that is run again, as in a notebook, takes only its own place."""
        if self.origin != old.origin:
            return old.origin
        # Running a cell again, or reloading a module, compiles new code.
        if self.code is old.code and self._values() != old._values():
            return f"{old.origin}, bound to another object or other values"
        return None

    def _values(self) -> list[Any]:
        return [*self.bound, *(getattr(self.written, name, None) for name in ["__defaults__", "__kwdefaults__"])]


def _is_call_of(value: Any, written: Any) -> bool:
    return inspect.unwrap(type(value).__call__) is written


def _taken_apart(body: Any) -> tuple[Any, list[Any]]:
    bound: list[Any]
    if isinstance(body, functools.partial):
        inner, bound = body.func, [body.args, body.keywords]
    elif inspect.ismethod(body):
        inner, bound = body.__func__, [body.__self__]
    elif hasattr(body, "__wrapped__"):
        inner, bound = body.__wrapped__, []
    elif inspect.isroutine(body):
        return body, list(getattr(body, "__closure__", None) or ())
    else:
        inner, bound = type(body).__call__, [body]
    written, more = _taken_apart(inner)
    return written, bound + more
