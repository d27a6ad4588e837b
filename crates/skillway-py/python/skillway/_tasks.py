"""Carries an operation's steps out, by blocking or by awaiting.

An operation is a generator, so that it is written once. It yields a `Request` to the native runtime, or something to
await, and is sent the result.
"""

from __future__ import annotations

import contextvars
import itertools
import threading
from collections.abc import Awaitable, Callable, Generator
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from . import _json, _skillway
from ._current import CALL
from ._errors import SkillwayError, from_native

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

SIGNAL_POLL = 0.05
"""Seconds between looks for Ctrl-C."""
CANCEL_WAIT = 3.0
"""How long an interrupted caller stays to see the cancellation recorded. It takes effect in any case."""

numbers = itertools.count(1)


class Request:
    """One call of the native runtime. `runs` says that it drives a run."""

    def __init__(self, core: _skillway.Core, caller: str, operation: str, arguments: object, runs: bool) -> None:
        self.core, self.caller, self.runs, self.number = core, caller, runs, next(numbers)
        try:
            self.operation = _json.dumps({operation: arguments}, reveal=True)
        except _json.UNWRITABLE as error:
            raise SkillwayError("invalid_input", str(error)) from None
        self.variables, self.thread = contextvars.copy_context(), threading.get_ident()
        self.ended: asyncio.Future[None] | None = None

    def start(self) -> _skillway.Task:
        under_way[self.number] = self
        mailbox.start()
        return self.core.start(self.number, self.ended is not None, CALL in self.variables, self.caller, self.operation)

    def wait(self) -> Any:
        task = self.start()
        try:
            while not task.wait(SIGNAL_POLL):
                pass
        except BaseException:
            task.cancel()
            task.wait(CANCEL_WAIT if self.runs else 0)
            raise
        return task.result()

    async def wait_async(self) -> Any:
        import asyncio

        self.ended = asyncio.get_running_loop().create_future()
        task = self.start()
        try:
            await asyncio.shield(self.ended)
        except asyncio.CancelledError:
            task.cancel()
            if self.runs:
                await asyncio.wait([self.ended], timeout=CANCEL_WAIT)
            raise
        return task.result()

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        under_way.pop(self.number, None)
        for warning in _skillway.take_warnings():
            import logging

            logging.getLogger("skillway").warning("%s", warning)
        if isinstance(error, _skillway.Failure):
            raise from_native(error) from None


Steps: TypeAlias = Generator[Request | Awaitable[Any], Any, T]

under_way: dict[int, Request] = {}


def block_on(steps: Steps[T]) -> T:
    def perform(step: Request | Awaitable[Any]) -> Any:
        if not isinstance(step, Request):
            return _wait_elsewhere(step)
        with step:
            return step.wait()

    resume: Callable[[Any], Request | Awaitable[Any]] = steps.send
    outcome: Any = None
    while True:
        try:
            step = resume(outcome)
        except StopIteration as end:
            result: T = end.value
            return result
        try:
            resume, outcome = steps.send, perform(step)
        except BaseException as error:  # noqa: BLE001 - the operation raises it again, unless it has an answer to it.
            resume, outcome = steps.throw, error


async def await_on(steps: Steps[T]) -> T:
    async def perform(step: Request | Awaitable[Any]) -> Any:
        if not isinstance(step, Request):
            return await step
        with step:
            return await step.wait_async()

    resume: Callable[[Any], Request | Awaitable[Any]] = steps.send
    outcome: Any = None
    while True:
        try:
            step = resume(outcome)
        except StopIteration as end:
            result: T = end.value
            return result
        try:
            resume, outcome = steps.send, await perform(step)
        except GeneratorExit:
            raise
        except BaseException as error:  # noqa: BLE001 - as above.
            resume, outcome = steps.throw, error


def _wait_elsewhere(work: Awaitable[T]) -> T:
    import asyncio

    async def awaited() -> T:
        return await work

    future = asyncio.run_coroutine_threadsafe(awaited(), spare_loop())
    try:
        return future.result()
    finally:
        future.cancel()


_starting = threading.Lock()
_spare_loops: dict[int, asyncio.AbstractEventLoop] = {}
_loop_threads: set[int | None] = set()


def spare_loop(thread: int | None = None) -> asyncio.AbstractEventLoop:
    """For coroutines whose caller has no loop. It lasts, so that the clients which they keep stay usable."""
    import asyncio

    with _starting:
        # A coroutine that makes a blocking call holds its own loop up, so that call's coroutines get another.
        key = thread or threading.get_ident()
        key = key if key in _loop_threads else 0
        if key not in _spare_loops:
            _spare_loops[key] = asyncio.new_event_loop()
            runner = threading.Thread(target=_spare_loops[key].run_forever, name="skillway-loop", daemon=True)
            runner.start()
            _loop_threads.add(runner.ident)
        return _spare_loops[key]


class Mailbox:
    """The one thread that hears from the native runtime: it wakes event loops and starts registered functions."""

    def __init__(self) -> None:
        self.is_read = False

    def start(self) -> None:
        if not self.is_read:
            with _starting:
                if not self.is_read:
                    threading.Thread(target=self.read, name="skillway-mailbox", daemon=True).start()
                    self.is_read = True

    def read(self) -> None:
        while True:
            self.deliver(_skillway.next_message())

    def deliver(self, message: int | tuple[int | None, int, dict[str, Any], _skillway.Answer]) -> None:
        if not isinstance(message, int):
            from ._functions import start_call

            task, function, call, answer = message
            start_call(function, call, answer, under_way.get(task or 0))
        elif (request := under_way.get(message)) and request.ended:
            try:
                request.ended.get_loop().call_soon_threadsafe(request.ended.set_result, None)
            except RuntimeError:
                # The loop was closed with the caller still waiting.
                under_way.pop(message, None)


mailbox = Mailbox()
