"""What every example script shares: JSON in, and a result or a coded error out."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Mapping
from typing import Any


class SkillError(Exception):
    """A failure that the caller can act on. Trying again will not help."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def serve(handler: Callable[[Mapping[str, Any]], Mapping[str, object]]) -> None:
    """Answers the one call on standard input."""
    answer: dict[str, object]
    try:
        answer = {"status": "success", "data": handler(json.load(sys.stdin.buffer))}
    except SkillError as error:
        answer = {"status": "error", "code": error.code, "message": str(error), "retryable": False}
    print(json.dumps(answer, allow_nan=False))
