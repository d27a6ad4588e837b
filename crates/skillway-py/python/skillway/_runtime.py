"""The operations, each written once, and the two runtimes that have them."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from ._errors import SkillwayError
from ._results import (
    Envelope,
    Feedback,
    Found,
    Grant,
    Json,
    Listing,
    LoadedSkill,
    Page,
    Pending,
    Plan,
    Prompt,
    Route,
    RunSummary,
    SkillDetails,
    Status,
    Trace,
)
from ._session import Path, Session, operation
from ._tasks import Steps

if TYPE_CHECKING:
    from datetime import datetime


def _several(given: Any) -> list[Any]:
    """One text where a list was meant is that text, and not its letters."""
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


class Operations(Session):
    """A run that fails is an envelope with status `error`. Whatever else fails raises `SkillwayError`."""

    @operation
    def list(self) -> Steps[Listing]:
        """The skills, and what is wrong in their files."""
        return Listing((yield self._request("list")))

    @operation
    def show(self, name: str) -> Steps[SkillDetails]:
        """One skill, by name or id."""
        return SkillDetails((yield self._request("show", name=name)))

    @operation
    def index(self, *, multilingual: bool = False) -> Steps[Json]:
        """Fetches the routing model and encodes the library now, so that the first request need not."""
        indexed: Json = yield self._request("index", multilingual=multilingual)
        return indexed

    @operation
    def route(self, request: str, *, top: int = 5) -> Steps[Route]:
        """The best skills for a request, and whether any fits."""
        return Route((yield self._request("route", request=request, top=top)))

    @operation
    def route_many(self, requests: Iterable[str], *, top: int = 5) -> Steps[builtins.list[Route]]:
        """A route for each request, in order."""
        routes = yield self._request("route_many", requests=_several(requests), top=top)
        return [Route(route) for route in routes]

    @operation
    def plan(self, request: str, *, skill: str | None = None) -> Steps[Plan]:
        """What `ask` would run. With `skill`, only its parameters are read from the request."""
        return Plan((yield self._request("plan", request=request, skill=skill)))

    @operation
    def ask(self, request: str, *, skill: str | None = None, yes: bool = False) -> Steps[Envelope]:
        """Routes, binds and runs. `yes` confirms a write only if its skill was named or matched by a rule."""
        return (yield from self._drive("ask", request=request, skill=skill, yes=yes))

    @operation
    def run(self, name: str, input: Mapping[str, Any] | None = None, *, yes: bool = False) -> Steps[Envelope]:
        """Runs a skill by name. `yes` confirms its writes."""
        return (yield from self._drive("run", name=name, input=input, yes=yes))

    @operation
    def exec(
        self, name: str, script: Path, args: Iterable[Path] = (), *, stdin: str = "", yes: bool = False
    ) -> Steps[Envelope]:
        """Runs one of a plain skill's scripts in the sandbox."""
        command = {"path": script, "args": _several(args), "stdin": stdin}
        return (yield from self._drive("exec", name=name, script=command, yes=yes))

    @operation
    def find(self, request: str) -> Steps[Found]:
        """The skills that fit a request, each with its parameters."""
        return Found((yield self._request("find", request=request)))

    @operation
    def load(self, name: str, arguments: str = "") -> Steps[LoadedSkill]:
        """A skill's instructions, with `arguments` for `$ARGUMENTS`, and the names of its files."""
        return LoadedSkill((yield self._request("load", name=name, arguments=arguments)))

    @operation
    def read_file(self, name: str, path: Path) -> Steps[bytes]:
        """One file inside a skill's folder."""
        content: str = yield self._request("read_file", name=name, path=path)
        return content.encode("latin-1")

    @operation
    def prompt(self, request: str | None = None, *, top: int = 5, budget: int = 1000) -> Steps[Prompt]:
        """An index of skills for a system prompt, of at most `budget` tokens."""
        return Prompt((yield self._request("prompt", request=request, top=top, budget=budget, format="text")))

    @operation
    def tools(
        self,
        request: str | None = None,
        *,
        format: Literal["openai", "anthropic"] = "openai",
        top: int = 5,
        budget: int = 8000,
    ) -> Steps[Prompt]:
        """Tool definitions for the resident skills and the `top` for a request; with no request, for all that fit."""
        return Prompt((yield self._request("prompt", request=request, top=top, budget=budget, format=format)))

    @operation
    def call_tool(self, offered: Prompt, name: str, arguments: Mapping[str, Any] | str | None) -> Steps[Json]:
        """Carries out a model's call of one of the `offered` tools, and gives the envelope to send back to it.

        The model's mistakes are envelopes too, so that it can mend them.
        """
        model = self._view(Operations)
        model._is_model = True
        try:
            skill = next((skill.id for skill in Prompt(offered).skills if skill.tool == name), None)
            if skill is None:
                raise SkillwayError("not_found", f"there is no tool named `{name}`")
            envelope = yield from model._drive("run", name=skill, input=arguments, yes=False)
        except SkillwayError as error:
            return {"status": "error", "error": error.to_json()}
        shown: Json = yield self._request("for_agent", envelope=envelope)
        return shown

    @operation
    def for_agent(self, envelope: Envelope) -> Steps[Json]:
        """An envelope cut down for a model's context. If anything was taken out, it has `handle` and `left_out`."""
        shown: Json = yield self._request("for_agent", envelope=envelope)
        return shown

    @operation
    def read_result(self, handle: str, select: str = "", *, offset: int = 0) -> Steps[Page]:
        """A page of what `for_agent` left out. `select` is a JSON Pointer, or a dotted path inside `data`."""
        return Page((yield self._request("read_result", handle=handle, select=select, offset=offset)))

    @operation
    def runs(
        self,
        *,
        skill: str | None = None,
        status: Status | None = None,
        caller: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        wrote: bool | None = None,
        before: str | None = None,
        limit: int = 50,
    ) -> Steps[builtins.list[RunSummary]]:
        """Newest first. `before` is the last `trace_id` of the page before."""
        times = {"since": since and since.astimezone(), "until": until and until.astimezone()}
        filters = {"status": status, "caller": caller, "wrote": wrote, "before": before, "limit": limit, **times}
        runs = yield self._request("runs", skill=skill, **filters)
        if skill and not runs:
            # The journal has a skill's own name, and `run` also takes its id and other spellings.
            try:
                known = yield self._request("show", name=skill)
            except SkillwayError:
                return []
            runs = yield self._request("runs", skill=known["name"], **filters)
        return [RunSummary(run) for run in runs]

    @operation
    def trace(self, trace_id: str) -> Steps[Trace]:
        """A run's events."""
        return Trace((yield self._request("trace", id=trace_id)))

    @operation
    def result(self, trace_id: str) -> Steps[Envelope]:
        """A run's envelope as it stands now."""
        return Envelope((yield self._request("result", id=trace_id)))

    @operation
    def pending(self, *, after: str = "", limit: int = 50) -> Steps[builtins.list[Pending]]:
        """The runs that wait for approval, oldest first, beginning after the run `after`."""
        runs = yield self._request("pending", after=after, limit=limit)
        return [Pending(run) for run in runs]

    @operation
    def approve(self, trace_id: str, *, fingerprints: Iterable[str] | None = None) -> Steps[Envelope]:
        """Lets the calls that wait run. With `fingerprints`, only those that were shown."""
        shown = None if fingerprints is None else _several(fingerprints)
        return (yield from self._drive("approve", id=trace_id, fingerprints=shown))

    @operation
    def reject(self, trace_id: str) -> Steps[Envelope]:
        """Refuses the calls that wait."""
        return (yield from self._drive("reject", id=trace_id))

    @operation
    def resume(self, trace_id: str, answer: str | None = None, *, input: Any = None) -> Steps[Envelope]:
        """Answers a run's question, or with no answer goes on after a crash or an approval given elsewhere."""
        return (yield from self._drive("resume", id=trace_id, answer=answer, input=input))

    @operation
    def cancel(self, trace_id: str) -> Steps[Envelope]:
        """Ends a run, in whichever process it is."""
        return (yield from self._drive("cancel", id=trace_id))

    @operation
    def replay(self, trace_id: str, *, live: bool = False) -> Steps[Envelope]:
        """The envelope that the journal leads to, with `replay`. With `live`, the reads are run again."""
        return Envelope((yield self._request("replay", id=trace_id, live=live)))

    @operation
    def feedback(
        self, skill: str | None, *, request: str | None = None, trace_id: str | None = None
    ) -> Steps[Feedback]:
        """Teaches that `skill`, or with `None` no skill, is the one for a request or for that of a run."""
        return Feedback((yield self._request("teach", skill=skill, request=request, trace_id=trace_id)))

    @operation
    def list_feedback(self) -> Steps[builtins.list[Feedback]]:
        """Oldest first."""
        lessons = yield self._request("feedback")
        return [Feedback(lesson) for lesson in lessons]

    @operation
    def undo_feedback(self, id: int | None = None) -> Steps[Feedback]:
        """Takes a lesson back: the latest, unless one is named."""
        return Feedback((yield self._request("undo_feedback", id=id)))

    @operation
    def mark_corrected(self, trace_id: str, corrected: bool = True) -> Steps[None]:
        """Notes, for the report, that a person had to put a run's result right."""
        yield self._request("mark_corrected", id=trace_id, corrected=corrected)

    @operation
    def trust(
        self,
        name: str,
        *,
        read: Iterable[Path] = (),
        write: Iterable[Path] = (),
        network: Iterable[str] = (),
        secrets: Iterable[str] = (),
    ) -> Steps[Grant]:
        """Grants a skill its `permissions`, or a plain skill the access given, until its files change."""
        access = {"read": read, "write": write, "network": network, "secrets": secrets}
        return Grant((yield self._request("trust", name=name, access={key: _several(access[key]) for key in access})))

    @operation
    def revoke(self, name: str) -> Steps[builtins.list[Grant]]:
        """Takes back what `trust` granted."""
        grants = yield self._request("revoke", name=name)
        return [Grant(grant) for grant in grants]

    @operation
    def grants(self) -> Steps[builtins.list[Grant]]:
        """Those from `trust`, then those in the config."""
        grants = yield self._request("grants")
        return [Grant(grant) for grant in grants]


class Runtime(Operations):
    """A library of skills and the state that goes with it. Calls block with the GIL released, and threads may share it.

    A run that fails is an envelope with status `error`. Whatever else fails raises `SkillwayError`.
    """

    @property
    def aio(self) -> AsyncRuntime:
        """The same runtime, with methods to await."""
        return self._view(AsyncRuntime)


class AsyncRuntime(Operations):
    """As `Runtime`, with methods to await under asyncio. Cancelling a call cancels its run."""

    _is_async = True

    @property
    def sync(self) -> Runtime:
        """The same runtime, with methods that block."""
        return self._view(Runtime)
