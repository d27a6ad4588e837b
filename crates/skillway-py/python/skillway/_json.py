"""Writes Python's values as JSON."""

import enum
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, MappingView, Sequence
from collections.abc import Set as AbstractSet
from typing import cast

MASK = "**********"
"""What Pydantic writes for a secret."""


def _plain(value: object, reveal: bool) -> object:
    """A copy made of JSON's own types. The encoder's `default` would not do, as it is never asked about a key."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {_plain(key, reveal): _plain(member, reveal) for key, member in value.items()}
    # Not every iterable: a table may iterate over the names of its columns.
    if isinstance(value, Sequence | MappingView | Iterator) and not isinstance(value, bytes | bytearray | memoryview):
        return [_plain(item, reveal) for item in cast(Iterable[object], value)]
    return _plain(_simpler(value, reveal), reveal)


def _simpler(value: object, reveal: bool) -> object:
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
    if isinstance(value, AbstractSet):
        return sorted(value, key=dumps)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump") and not isinstance(value, type):
        dumped = value.model_dump(mode="json", by_alias=True)
        return _unmasked(dumped, value.model_dump(by_alias=True)) if reveal and MASK in repr(dumped) else dumped
    if hasattr(value, "get_secret_value") and not isinstance(value, type):
        secret = value.get_secret_value() if reveal else MASK
        return secret.decode() if isinstance(secret, bytes) else secret
    raise TypeError(f"a value of type {type(value).__name__} cannot be written as JSON")


def _unmasked(dumped: object, whole: object) -> object:
    """Puts the secrets back in a model's JSON, from its dump as Python's values."""
    if isinstance(dumped, dict) and isinstance(whole, dict) and len(dumped) == len(whole):
        return dict(zip(dumped, map(_unmasked, dumped.values(), whole.values())))
    if isinstance(dumped, list) and isinstance(whole, Sequence | AbstractSet) and len(dumped) == len(whole):
        return list(map(_unmasked, dumped, whole))
    return whole if dumped == MASK and hasattr(whole, "get_secret_value") else dumped


_encode = json.JSONEncoder(allow_nan=False).encode
_LONG_NUMBER = re.compile("[0-9]{19}")


def _check_size(digits: str) -> None:
    if not -(2**63) <= int(digits) < 2**64:
        raise ValueError("a whole number beyond 64 bits would lose digits; give it as text")


def dumps(value: object, reveal: bool = False) -> str:
    """Pydantic's secrets are masked unless `reveal`."""
    try:
        text = _encode(value)
    except TypeError:
        text = _encode(_plain(value, reveal))
    if _LONG_NUMBER.search(text):
        json.loads(text, parse_int=_check_size)
    return text


UNWRITABLE = (TypeError, ValueError, RecursionError)
"""What `dumps` raises."""
