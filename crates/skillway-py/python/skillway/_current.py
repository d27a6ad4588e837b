"""The call that a registered function is running for."""

from contextvars import ContextVar

from ._results import Call

CALL: ContextVar[Call] = ContextVar("skillway_call")


def current_call() -> Call:
    """Inside a registered function: its run, its caller's context and its idempotency key. Elsewhere, `LookupError`."""
    return CALL.get()
