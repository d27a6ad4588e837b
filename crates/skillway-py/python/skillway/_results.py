"""Results. Each is the JSON object that the other interfaces give, as a `dict` whose keys are also attributes."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

from ._errors import SkillwayError

Json: TypeAlias = dict[str, Any]
Status: TypeAlias = Literal[
    "success", "instructions", "error", "no_match", "needs_input", "needs_approval", "running", "skipped"
]
Decision: TypeAlias = Literal["match", "suggest", "none"]


class Record(dict[str, Any]):
    """A field that the JSON leaves out reads, as an attribute, as `None`, `False` or `[]`, by its type."""

    __slots__ = ()
    _absent: ClassVar[dict[str, Any]] = {}
    _nested: ClassVar[dict[str, type["Record"]]] = {}

    def __init_subclass__(cls) -> None:
        cls._absent, cls._nested = dict(cls._absent), dict(cls._nested)
        for name, kind in cls.__annotations__.items():
            is_list = getattr(kind, "__origin__", None) is list
            cls._absent[name] = list if is_list else bool if kind is bool else type(None)
            for inner in (kind, *getattr(kind, "__args__", ())):
                if inner == cls.__name__ or (type(inner) is type and issubclass(inner, Record)):
                    cls._nested[name] = cls if inner == cls.__name__ else inner

    def __init__(self, fields: Json) -> None:
        super().__init__(fields)
        for name, kind in self._nested.items():
            if (value := self.get(name)) is not None:
                self[name] = [kind(item) for item in value] if isinstance(value, list) else kind(value)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name in self:
                return self[name]
            if name in self._absent:
                return self._absent[name]()
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")


class Problem(Record):
    """An envelope's error."""

    code: str
    message: str
    user_message: str
    retryable: bool
    retry_after_ms: int | None


class FileProblem(Problem):
    """A mistake in a skill's files, or a repair."""

    path: str
    line: int | None
    severity: Literal["warning", "error"]


class Skill(Record):
    """A skill of the library."""

    id: str
    name: str
    description: str
    path: str
    version: str | None


class SkillDetails(Skill):
    """All that is known of a skill."""

    body: str
    contract: Json
    files: list[str]


class Listing(Record):
    """The library."""

    skills: list[Skill]
    problems: list[FileProblem]


class Candidate(Record):
    """A skill that may fit a request."""

    id: str
    name: str
    score: float
    why: str
    description: str


class Route(Record):
    """The candidates are best first, whatever the decision."""

    decision: Decision
    confidence: float
    candidates: list[Candidate]
    chosen: Literal["named", "rule", "ranked"]
    encoder: Literal["used", "pending", "unavailable", "off"]
    tied: bool


class PlannedStep(Record):
    """`input` holds only what the request gave."""

    id: str
    skill: str
    input: Json
    missing: list[str]
    sources: Json
    after: list[str]
    question: str | None


class Plan(Record):
    """What `ask` would run."""

    steps: list[PlannedStep]
    unmatched: list[str]
    question: str | None
    candidates: list[Candidate]


class Offer(Record):
    """Enough of a skill to choose it and to call it."""

    name: str
    description: str
    executable: bool
    parameters: Json | None
    deprecated: str | None


class Found(Record):
    """A route, as an agent is shown it."""

    decision: Decision
    confidence: float
    candidates: list[Offer]


class LoadedSkill(Offer):
    """A skill's instructions and the names of its files."""

    instructions: str
    files: list[str]


class OfferedSkill(Record):
    """`tool` is its name in the model's API."""

    id: str
    name: str
    resident: bool
    tool: str | None


class Prompt(Record):
    """Skills for a model's context: as `text`, or as `tools` for its API."""

    text: str
    tools: list[Any]
    skills: list[OfferedSkill]
    tokens: int
    omitted: int


class Approval(Record):
    """Exactly what would run. Only `on_approval` is given the `trace_id`."""

    trace_id: str | None
    step: str
    id: str
    skill: str
    version: str | None
    input: Json
    run: Any
    access: dict[str, list[str]]
    reason: str
    fingerprint: str
    expires_at: str


class Envelope(Record):
    """How a run stands."""

    status: Status
    trace_id: str
    skill: str | None
    version: str | None
    data: Any
    reply: str | None
    cached: bool
    degraded: bool
    answered_by: str | None
    error: Problem | None
    instructions: str | None
    files: list[str]
    candidates: list[Candidate]
    missing: list[str]
    question: str | None
    schema: Json | None
    input: Json | None
    approvals: list[Approval]
    step: str | None
    steps: list["Envelope"]
    unmatched: list[str]
    replay: Json | None

    def unwrap(self) -> Any:
        """The `data` of a success. Otherwise raises the run's error, or one whose code is the status."""
        if self.status == "success":
            return self.data
        detail = self.question or self.reply or f"the run has no result: its status is `{self.status}`"
        error = SkillwayError(**self.error) if self.error else SkillwayError(self.status, detail)
        error.trace_id = self.trace_id
        raise error


class Pending(Record):
    """A run that waits for approval."""

    trace_id: str
    caller: str
    user: str | None
    approvals: list[Approval]


class RunSummary(Record):
    """A run in the journal."""

    trace_id: str
    skill: str | None
    version: str | None
    status: Status
    error_code: str | None
    caller: str
    wrote: bool
    ended: bool
    started_at: str
    updated_at: str


class Trace(Record):
    """A run's journal, and what it leads to."""

    trace_id: str
    events: list[Json]
    steps: list[Json]
    result: Envelope
    timeline: Json


class Page(Record):
    """A part of a pooled result."""

    value: Any
    total: int | None
    next_offset: int | None
    left_out: list[Json]


class Feedback(Record):
    """A lesson for the router. `skill` is `None` when no skill should take the request."""

    id: int
    at: str
    caller: str
    request: str
    skill: str | None


class Grant(Record):
    """Access that a skill has been given. `valid` is reported by `grants` alone."""

    id: str
    name: str
    network: list[str]
    secrets: list[str]
    read: list[str]
    write: list[str]
    by: str
    valid: bool | None


class Context(Record):
    """Who a call is made for."""

    caller: str
    user: str | None
    timezone: str | None
    task: str | None


class Call(Record):
    """What a registered function is running for. `idempotency_key` is the same for every attempt."""

    input: Json
    context: Context
    trace_id: str
    idempotency_key: str
