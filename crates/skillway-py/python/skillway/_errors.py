"""The exceptions."""

import json
from typing import Any


class SkillwayError(Exception):
    """What went wrong, for a program (`code`), a developer (`message`) and an end user (`user_message`)."""

    def __init__(
        self,
        code: str,
        message: str,
        user_message: str | None = None,
        retryable: bool = False,
        retry_after_ms: int | None = None,
    ) -> None:
        super().__init__(code, message)
        # An HTTP status as the code, or an exception as the message, must still reach the caller.
        self.code = str(code)
        self.message = str(message)
        self.user_message = str(user_message or message)
        self.retryable = bool(retryable)
        self.retry_after_ms = retry_after_ms
        self.trace_id: str | None = None
        """The run's, when the error came from `Envelope.unwrap`."""

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"

    def to_json(self) -> dict[str, Any]:
        """As an envelope's `error` has it."""
        keys = ["code", "message", "user_message", "retryable", "retry_after_ms"]
        return {key: getattr(self, key) for key in keys if getattr(self, key) is not None}


class SkillError(SkillwayError):
    """A registered function raises this to say that it did nothing, and why. The code reaches the caller.

    Any other exception is a crash, after which a write may or may not have happened.
    """


def from_native(failure: Exception) -> SkillwayError:
    return SkillwayError(**json.loads(failure.args[0]))
