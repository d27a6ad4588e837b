"""Writes Python's values as JSON."""

import enum
import json
import os
import re
from collections.abc import Mapping


def _plain(value: object) -> object:
    # Few values get here, and these take longer to import than all the rest of the package.
    import dataclasses
    import datetime
    import decimal
    import uuid

    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    # A schema takes no exponent, but a huge one would take all memory to write out.
    if isinstance(value, decimal.Decimal) and abs(value.adjusted()) < 400:
        return format(value, "f")
    if isinstance(value, decimal.Decimal | uuid.UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=dumps)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump(mode="json", by_alias=True)
    raise TypeError(f"a value of type {type(value).__name__} cannot be written as JSON")


_encode = json.JSONEncoder(default=_plain, allow_nan=False).encode
_LONG_NUMBER = re.compile("[0-9]{19}")


def _check_size(digits: str) -> None:
    if not -(2**63) <= int(digits) < 2**64:
        raise ValueError("a whole number beyond 64 bits would lose digits; give it as text")


def dumps(value: object) -> str:
    text = _encode(value)
    if _LONG_NUMBER.search(text):
        json.loads(text, parse_int=_check_size)
    return text


UNWRITABLE = (TypeError, ValueError, RecursionError)
"""What `dumps` raises."""
