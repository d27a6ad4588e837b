"""Writes Python's values as JSON."""

import enum
import json
import os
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
    if isinstance(value, decimal.Decimal | uuid.UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=dumps)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(f"a value of type {type(value).__name__} cannot be written as JSON")


dumps = json.JSONEncoder(default=_plain, allow_nan=False).encode

UNWRITABLE = (TypeError, ValueError, RecursionError)
"""What `dumps` raises."""
