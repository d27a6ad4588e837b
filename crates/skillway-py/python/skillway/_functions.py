"""Python functions as skills: describing one, and calling it for the native runtime."""

import contextvars
import functools
import inspect
import logging
import threading
import weakref
from collections.abc import Awaitable, Callable
from typing import Any

from . import _docstrings, _json, _skillway, _tasks
from ._current import CALL
from ._definitions import Definition
from ._errors import SkillError
from ._pydantic import is_pydantics
from ._results import Call, Json
from ._shapes import EMPTY, Field, Shapes, hints

registered: "weakref.WeakValueDictionary[int, Function]" = weakref.WeakValueDictionary()


class Function:
    """A function, with the skill that its signature and docstring describe."""

    def __init__(self, body: Callable[..., Any], name: str | None, description: str | None, contract: Json) -> None:
        self.body, self.number = body, next(_tasks.numbers)
        self.definition = Definition(body)
        written = self.definition.written
        if inspect.isgeneratorfunction(written) or inspect.isasyncgenfunction(written):
            raise TypeError("a generator cannot be a skill, which has one result")
        own_name, documentation = self.definition.name_and_docstring()
        self.name = name or own_name.strip("_").replace("_", "-")
        self.description = description or _docstrings.summary(documentation)

        known, keys = hints(written), contract.keys()
        has_own_schema = not keys.isdisjoint(["input", "input_schema"])
        # What a partial has fixed is the program's own: callers neither see nor set it.
        fixed = body.keywords if isinstance(body, functools.partial) else {}
        self.parameters = {name: one for name, one in inspect.signature(body).parameters.items() if name not in fixed}
        fields = []
        for parameter in self.parameters.values():
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                kind = known.get(parameter.name, Any if has_own_schema else EMPTY)
                if kind is EMPTY:
                    raise TypeError(f"the parameter `{parameter.name}` of {written.__name__} needs a type annotation")
                if is_pydantics(parameter.default) and hasattr(parameter.default, "default_factory"):
                    raise TypeError(f"`{parameter.name}`: put `Field(...)` in `Annotated`, and the default after `=`")
                fields.append(Field(parameter.name, kind, parameter.default))
        self.takes = Shapes().record(fields, dict)

        self.contract = dict(contract)
        if not has_own_schema:
            properties = self.takes.schema["properties"]
            for field, schema in properties.items():
                if note := _docstrings.parameter(documentation, field):
                    properties[field] = {"description": note} | schema
            self.contract["input_schema"] = self.takes.schema
        if keys.isdisjoint(["output", "output_schema"]) and (gives := _output_schema(known.get("return", Any))):
            self.contract["output_schema"] = gives
        registered[self.number] = self

    def prepare(self, given: Json) -> Callable[[], Any]:
        fields = self.takes.schema["properties"]
        named = given | self.takes.decode({name: value for name, value in given.items() if name in fields})
        by_place = [parameter for parameter in self.parameters.values() if parameter.kind is parameter.POSITIONAL_ONLY]
        placed = [named.pop(parameter.name, parameter.default) for parameter in by_place]
        return functools.partial(self.body, *placed, **named)


def _output_schema(kind: Any) -> Json:
    try:
        return Shapes(is_output=True).of(kind).whole()
    except TypeError as error:
        raise TypeError(f"the return type: {error}") from None


class _Cancelled(Exception):
    """`asyncio.run` cancels the coroutines that are left as it ends, which is no fault of theirs to log."""


def start_call(number: int, call: Json, answer: _skillway.Answer, request: _tasks.Request | None) -> None:
    """Returns at once. The function sees its caller's context variables, and a coroutine runs on its caller's loop."""
    variables = request.variables.copy() if request else contextvars.Context()
    variables.run(CALL.set, Call(call))
    try:
        work = (_call, registered[number], call["input"], answer, request)
        # A daemon, since nothing can stop it and it must not keep the process alive.
        threading.Thread(target=variables.run, args=work, name="skillway-function", daemon=True).start()
    except (KeyError, RuntimeError) as error:
        _report(answer, SkillError("unavailable", f"the function could not be started: {error!r}", retryable=True))


def _call(function: Function, given: Json, answer: _skillway.Answer, request: _tasks.Request | None) -> None:
    try:
        try:
            body = function.prepare(given)
        except (ArithmeticError, TypeError, ValueError) as error:
            raise SkillError("invalid_input", f"the input does not fit `{function.name}`: {error}") from None
        result = body()
        if inspect.isawaitable(result):
            result = _await(result, request)
        # A generator's own code runs as it is written out, and may raise anything.
        try:
            answer.succeed(_json.dumps(result))
        except _json.UNWRITABLE as error:
            answer.bad_output(_printable(str(error)))
    except SkillError as error:
        _report(answer, error)
    except _Cancelled:
        answer.crash("its task was cancelled")
    except BaseException as error:
        logging.getLogger("skillway").exception("the skill `%s` raised an exception", function.name)
        answer.crash(_printable(f"{type(error).__name__}: {error}"))


def _await(work: Awaitable[Any], request: _tasks.Request | None) -> Any:
    import asyncio

    async def awaited() -> tuple[Any, BaseException | None]:
        try:
            return await work, None
        # In a task, these would end the loop. On the main thread, an interrupt is a real Ctrl-C and should.
        except (SystemExit, KeyboardInterrupt) as error:
            if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
                raise
            return None, error

    if request and request.ended:
        loop = request.ended.get_loop()
    else:
        loop = _tasks.spare_loop(request.thread if request else None)
    future = asyncio.run_coroutine_threadsafe(awaited(), loop)
    try:
        result, leaving = future.result()
    except Exception:
        if future.cancelled():
            raise _Cancelled from None
        raise
    if leaving:
        raise leaving
    return result


def _report(answer: _skillway.Answer, error: SkillError) -> None:
    answer.report(_json.dumps(error.to_json()))


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
