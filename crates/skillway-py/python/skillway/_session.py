"""What the plain and the async runtime share: opening, context, registering, and how an operation is declared."""

from __future__ import annotations

import atexit
import functools
import os
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeAlias, TypeVar, overload

from . import _arguments, _json, _skillway
from ._current import CALL
from ._errors import SkillwayError, from_native
from ._launcher import name_launcher
from ._results import Approval, Context, Envelope
from ._tasks import Request, Steps, await_on, block_on

if TYPE_CHECKING:
    from typing_extensions import Self

    from ._functions import Function
    from ._runtime import AsyncRuntime, Runtime

P = ParamSpec("P")
T = TypeVar("T")
S = TypeVar("S", bound="Session")
F = TypeVar("F", bound=Callable[..., Any])

Path: TypeAlias = str | os.PathLike[str]
Approver: TypeAlias = Callable[[Approval], bool | None | Awaitable[bool | None]]
"""Answers `True` to approve a call, `False` to reject it, or `None` to leave it waiting."""

name_launcher()
atexit.register(_skillway.flush)


class Session:
    """A library, its state and its functions, as one caller uses them."""

    _is_async = False

    def __init__(
        self,
        skills: Path | Iterable[Path] | None = None,
        *,
        config: Path | None = None,
        home: Path | None = None,
        working_folder: Path | None = None,
        caller: str | None = None,
        user: str | None = None,
        timezone: str | None = None,
        task: str | None = None,
        on_approval: Approver | None = None,
    ) -> None:
        """Reads the config. Skills, the model and the database are opened when they are first needed.

        `skills` are folders or manifests, as for `--skills`; with `[]` there are only registered functions. `home`
        is the state folder, and `working_folder` the default workspace. The caller and the user are the system's
        unless given.
        """
        given = [skills] if isinstance(skills, str | os.PathLike) else skills
        sources = [] if given is None else [os.fspath(source) for source in given] or ["@function"]
        try:
            self._core = _skillway.Core(sources, config, home, working_folder)
        except _skillway.Failure as failure:
            raise from_native(failure) from None
        self._functions: dict[str, Function] = {}
        self._on_approval, self._is_model = on_approval, False
        self._system = _skillway.system_context()
        given_context = {"caller": caller, "user": user, "timezone": timezone, "task": task}
        self._given: dict[str, str | None] = {key: value for key, value in given_context.items() if value}

    @property
    def context(self) -> Context:
        """Who calls are made for. Inside a registered function, what was not given is that of its call."""
        account, zone = self._system
        # A program that names itself acts for others, and the account that it runs under is none of them.
        usual = {"caller": account, "user": None if "caller" in self._given else account, "timezone": zone}
        # The task is not passed on: like a flow's steps, a function's own calls are not for the loop guard to count.
        if outer := CALL.get(None):
            usual = {key: outer.context.get(key) for key in usual}
        return Context({**usual, "task": None, **self._given})

    def with_context(
        self,
        *,
        caller: str | None = None,
        user: str | EllipsisType | None = ...,
        timezone: str | None = None,
        task: str | EllipsisType | None = ...,
        on_approval: Approver | EllipsisType | None = ...,
    ) -> Self:
        """The same library and functions, with what is given in place of this one's. It is cheap to make.

        `None` clears the `user`, the `task` or `on_approval`.
        """
        view = self._view(type(self))
        given = {"caller": caller or ..., "user": user, "timezone": timezone or ..., "task": task}
        view._given = self._given | {key: value for key, value in given.items() if not isinstance(value, EllipsisType)}
        if not isinstance(on_approval, EllipsisType):
            view._on_approval = on_approval
        return view

    @overload
    def skill(
        self, function: F, /, *, name: str | None = None, description: str | None = None, **contract: Any
    ) -> F: ...

    @overload
    def skill(
        self, /, *, name: str | None = None, description: str | None = None, **contract: Any
    ) -> Callable[[F], F]: ...

    def skill(
        self, function: F | None = None, /, *, name: str | None = None, description: str | None = None, **contract: Any
    ) -> F | Callable[[F], F]:
        """Registers a typed function, plain or async, as a skill. Any other argument is a key of its contract.

        It is a write unless `effect="read"`. It is not sandboxed, and a timeout cannot stop it.
        """
        from ._functions import Function

        def register(body: F) -> F:
            if not callable(body):
                raise TypeError('`skill` takes a function; give a name as `skill(name="...")`')
            if isinstance(body, type):
                raise TypeError(
                    f"`skill` takes a function, and {body.__name__} is a class; give an instance or a method"
                )
            new = Function(body, name, description, contract)
            if (old := self._functions.get(new.name)) and (taken := new.definition.clash(old.definition)):
                raise SkillwayError("conflict", f"`{new.name}` is already the name of {taken}; pass another `name=`")
            revision = new.definition.revision()
            try:
                self._core.register(new.number, new.name, new.description, _json.dumps(new.contract), revision)
            except _skillway.Failure as failure:
                raise from_native(failure) from None
            self._functions[new.name] = new
            return body

        return register if function is None else register(function)

    def _view(self, kind: type[S]) -> S:
        view = object.__new__(kind)
        vars(view).update(vars(self))
        return view

    def _request(self, operation: str, runs: bool = False, /, **arguments: Any) -> Request:
        caller = _json.dumps({**self.context, "is_model": self._is_model})
        return Request(self._core, caller, operation, arguments, runs)

    def _drive(self, operation: str, /, **arguments: Any) -> Steps[Envelope]:
        """Takes a run as far as it can go, asking the approver about each call that waits."""
        envelope = Envelope((yield self._request(operation, True, **arguments)))
        while self._on_approval and envelope.approvals:
            run = envelope.trace_id
            call = Approval(envelope.approvals[0] | {"trace_id": run})
            # Taken first, since the approver may change what it is given.
            fingerprint = call.fingerprint
            try:
                verdict: object = self._on_approval(call)
                if isinstance(verdict, Awaitable):
                    verdict = yield verdict
            except (Exception, GeneratorExit):
                raise
            except BaseException:
                # Ctrl-C, or a cancelled task.
                yield self._request("cancel", True, id=run)
                raise
            if verdict is None:
                break
            if verdict is True:
                envelope = Envelope((yield from self._approve(run, fingerprint)))
            elif verdict is False:
                envelope = Envelope((yield self._request("reject", True, id=run)))
            else:
                # A typed "no" is true in Python.
                raise TypeError(f"`on_approval` must give True, False or None, not {verdict!r}; run {run} still waits")
        return envelope

    def _approve(self, run: str, fingerprint: str) -> Steps[Any]:
        try:
            return (yield self._request("approve", True, id=run, fingerprints=[fingerprint]))
        except SkillwayError as error:
            if error.code != "conflict" or (yield self._request("result", id=run))["status"] == "needs_approval":
                raise
        # Someone else decided while the approver was thinking.
        return (yield self._request("resume", True, id=run, answer=None, input=None))


class operation(Generic[P, T]):
    """Makes a generator of steps a plain method of `Runtime` and a coroutine method of `AsyncRuntime`."""

    def __init__(self, steps: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        # `help` and `inspect.signature` show this, and a caller gets the result, not the steps.
        steps.__annotations__["return"] = steps.__annotations__["return"].removeprefix("Steps[").removesuffix("]")

        @functools.wraps(steps)
        def plain(session: Session, /, *arguments: P.args, **named: P.kwargs) -> T:
            _arguments.check(steps, arguments, named)
            return block_on(steps(session, *arguments, **named))

        @functools.wraps(steps)
        async def awaited(session: Session, /, *arguments: P.args, **named: P.kwargs) -> T:
            _arguments.check(steps, arguments, named)
            return await await_on(steps(session, *arguments, **named))

        self.plain, self.awaited = plain, awaited

    @overload
    def __get__(self, instance: AsyncRuntime, owner: object) -> Callable[P, Coroutine[Any, Any, T]]: ...

    @overload
    def __get__(self, instance: Runtime, owner: object) -> Callable[P, T]: ...

    def __get__(self, instance: Any, owner: Any) -> Any:
        method = self.awaited if owner._is_async else self.plain
        return method.__get__(instance, owner)
