import asyncio
import contextvars
import enum
import functools
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timezone
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, TypedDict
from uuid import UUID

import pydantic
import pytest
import skillway
from skillway import SkillError, SkillwayError


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Address(TypedDict, total=False):
    city: str
    since: date | None


@dataclass
class Item:
    name: str
    size: Size | None = Size.SMALL
    tags: list[str] = field(default_factory=list)


class Order(pydantic.BaseModel):
    size: Size
    note: str = ""
    parts: list["Order"] = []


@dataclass
class Tree:
    children: list["Tree"]


@pytest.mark.parametrize(
    ("kind", "given", "received", "wrong"),
    [
        (int, 3.0, 3, 3.5),
        (float, 3, 3.0, "3"),
        (bool, True, True, 1),
        (Decimal, 19.99, Decimal("19.99"), "x"),
        (Decimal | None, Decimal("0.10"), Decimal("0.10"), "1,5"),
        (int, 2**64 - 1, 2**64 - 1, 0.5),
        (Order, {"size": "small"}, Order(size=Size.SMALL), {"size": "small", "parts": [{}]}),
        (int | None, None, None, "x"),
        (int | str, "3", "3", []),
        (date | str, "soon", "soon", 1),
        (Decimal | str, "NaN", "NaN", []),
        (list[int] | list[float], [1.5], [1.5], ["x"]),
        (list[int] | list[str], ["007"], ["007"], [1.5]),
        (dict[str, int] | dict[str, float], {"a": 0.5}, {"a": 0.5}, {"a": "x"}),
        (tuple[int, int] | list[int], [1, 2, 3], [1, 2, 3], ["x"]),
        (Literal["a", "b"], "b", "b", "c"),
        (Size, "large", Size.LARGE, "LARGE"),
        (date, "2027-01-02", date(2027, 1, 2), "2027-02-30"),
        (datetime, "2027-01-02T03:04:05Z", datetime(2027, 1, 2, 3, 4, 5, tzinfo=timezone.utc), "now"),
        (list[Size | None], ["small", None], [Size.SMALL, None], ["x"]),
        (set[int], [1], {1}, ["x"]),
        (tuple[int, date], [1, "2027-01-02"], (1, date(2027, 1, 2)), [1]),
        (dict[str, date], {"a": "2027-01-02"}, {"a": date(2027, 1, 2)}, {"a": 1}),
        (Address, {"since": None}, {"since": None}, {"town": "x"}),
        (Item, {"name": "a", "size": None}, Item("a", None), {"size": "small"}),
        (list[Item], [{"name": "a"}], [Item("a")], [{"name": 1}]),
        (Annotated[int, "A count", {"minimum": 1}], 1, 1, 0),
        (Decimal, Decimal(100).normalize(), Decimal(100), "x"),
        (Annotated[int, pydantic.Field(gt=0, le=100)], 1, 1, 101),
        (Annotated[pydantic.PositiveInt, "A count", {"maximum": 9}], 1, 1, -5),
    ],
)
def test_a_value_arrives_as_its_annotation_says_and_can_be_returned(runtime, kind, given, received, wrong):
    seen = []

    @runtime.skill(effect="read")
    def echo(value: kind) -> kind:
        """Echo a value."""
        seen.append(value)
        return value

    runtime.run("echo", {"value": given}).unwrap()
    assert runtime.run("echo", {"value": wrong}).error.code == "invalid_input"
    assert repr(seen) == repr([received])


def test_the_signature_and_docstring_are_the_contract(runtime):
    @runtime.skill(effect="read", version="1.2.0", reply="{{ output.name }}")
    def read_note(
        file: Path, /, user: Annotated[str, {"from": "context.user"}], size: Size = Size.LARGE, limit: int | None = None
    ) -> Item:
        """Read a note
        aloud.

        Args:
            limit: The most words.
        """
        return Item(f"{file.read_text()} {user} {limit}", size, [""])

    assert runtime.tools().tools[0]["function"] == {
        "name": "read-note",
        "description": "Read a note aloud.",
        "parameters": {
            "type": "object",
            "properties": {
                "file": {"type": "string", "format": "path"},
                "size": {"type": "string", "enum": ["small", "large"], "default": "large"},
                "limit": {"type": "integer", "description": "The most words."},
            },
            "required": ["file"],
            "additionalProperties": False,
        },
    }
    Path("note").write_text("hello")
    result = runtime.with_context(user="ada").run("read_note", {"file": "note"})
    assert (result.version, result.reply, result.data["size"]) == ("1.2.0", "hello ada None", "large")
    assert runtime.run("read-note", {"file": "../state/config.toml"}).status == "error"


def test_what_cannot_be_a_skill_is_refused_with_the_reason(runtime):
    def fine(text: str):
        """Fine."""

    def bare(text): ...
    def silent(text: str): ...
    def opaque(lock: threading.Event): ...
    def deep(tree: Tree): ...

    for function, keys, reason in [
        (bare, {}, "needs a type annotation"),
        (silent, {}, "needs a description"),
        (opaque, {}, "`lock`: Event has no JSON Schema"),
        (deep, {}, "Tree holds itself|no quoted name"),
        (fine, {"efect": "read"}, "`effect`"),
        (fine, {"reply": "{{ input.txt }}"}, "txt"),
        (fine, {"run": {"command": ["ls"]}}, "has no `run`"),
        (fine, {"permissions": {"network": ["example.com"]}}, "not sandboxed"),
    ]:
        with pytest.raises((TypeError, SkillwayError), match=reason):
            runtime.skill(function, **keys)
    assert runtime.list().skills == []
    runtime.skill(fine)
    with pytest.raises(SkillwayError, match="already the name"):
        runtime.skill(silent, name="fine", description="Another.")


def test_it_is_routed_and_bound_even_when_registered_late(runtime, write_skill):
    write_skill("other")
    assert runtime.route("look up order A-17").decision == "none"

    @runtime.skill(effect="read", examples=["look up order [B-52](number)"])
    def order_lookup(number: str) -> str:
        """Look up an order."""
        return number

    assert runtime.ask("look up order A-17").unwrap() == "A-17"


def test_an_empty_list_of_sources_leaves_only_functions(write_skill, home, tmp_path):
    write_skill("other")
    (home / "config.toml").write_text(f'skills = ["{tmp_path}/skills"]\n[routing]\nencoder = false\n')
    runtime = skillway.Runtime([])
    assert (len(skillway.Runtime().list().skills), runtime.list().skills) == (1, [])

    @runtime.skill(effect="read")
    def book(day: date, size: Size, amount: Decimal, guests: int | None = None) -> str:
        """Book a table."""
        return f"{day:%d.%m.} {size.name} {amount} {guests}"

    request = "book a large table on 5 March 2027 for 4 guests, amount 19.99"
    assert runtime.ask(request, skill="book").unwrap() == "05.03. LARGE 19.99 4"


def test_a_new_definition_does_not_get_the_old_ones_cache(runtime):
    @runtime.skill(effect="read", cache="1h")
    def answer() -> int:
        """Answer."""
        return 1

    assert [runtime.run("answer").cached for _ in range(2)] == [False, True]

    @runtime.skill(effect="read", cache="1h")
    def answer() -> int:  # noqa: F811
        """Answer."""
        return 2

    assert runtime.run("answer").data == 2


@pytest.mark.parametrize(
    ("effect", "outcome", "code", "calls"),
    [
        ("read", KeyError("x"), "skill_failed", 1),
        ("write", KeyError("x"), "outcome_unknown", 1),
        ("write", SystemExit(1), "outcome_unknown", 1),
        ("read", KeyboardInterrupt(), "skill_failed", 1),
        ("write", SkillError("NO_STOCK", ValueError("none left")), "NO_STOCK", 1),
        ("write", SkillError(404, "gone"), "404", 1),
        ("write", SkillwayError("not_found", "from a call that it made"), "outcome_unknown", 1),
        ("write", SkillError("NO_STOCK", "none left"), "NO_STOCK", 1),
        ("write", SkillError("BUSY", "later", retryable=True), "BUSY", 1),
        ("read", SkillError("BUSY", "later", retryable=True), "BUSY", 3),
        ("read", "not a number", "invalid_output", 1),
        ("read", 2**64 + 1, "invalid_output", 1),
        ("write", object(), "invalid_output", 1),
    ],
)
@pytest.mark.parametrize("is_async", [False, True])
def test_failures_follow_the_rules_of_any_skill(runtime, effect, outcome, code, calls, is_async):
    keys = []

    def plain() -> int:
        keys.append(skillway.current_call().idempotency_key)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    async def awaited() -> int:
        return plain()

    contract = {"effect": effect, "retry": {"attempts": 2, "backoff": "1ms"}}
    runtime.skill(awaited if is_async else plain, name="fail", description="Fail.", **contract)
    assert (runtime.run("fail", yes=True).error.code, len(keys), len(set(keys))) == (code, calls, 1)


@pytest.mark.parametrize(("effect", "code"), [("read", "timeout"), ("write", "outcome_unknown")])
def test_a_timeout_says_that_the_function_goes_on(runtime, effect, code):
    release, ended = threading.Event(), threading.Semaphore(0)

    @runtime.skill(effect=effect, timeout="50ms")
    def slow() -> None:
        """Wait."""
        release.wait(30)
        ended.release()

    result = runtime.run("slow", yes=True)
    assert (result.error.code, "may still be running" in result.error.message) == (code, True)
    release.set()
    assert ended.acquire(timeout=10)
    assert runtime.result(result.trace_id) == result


def test_a_function_sees_its_callers_loop_and_variables(runtime):
    tenant = contextvars.ContextVar("tenant")

    @runtime.skill(effect="read")
    async def where() -> tuple[int, str, str | None]:
        """Say where."""
        return id(asyncio.get_running_loop()), tenant.get(), skillway.current_call().context.task

    async def call(name):
        tenant.set(name)
        result = await runtime.aio.with_context(task=name).run("where")
        assert result.unwrap() == [id(asyncio.get_running_loop()), name, name]

    async def main():
        await asyncio.gather(*(call(str(number)) for number in range(20)))

    asyncio.run(main())


def test_functions_may_call_the_runtime(runtime):
    async def countdown(step: int, number: int) -> int:
        """Count down."""
        return number and 1 + runtime.run("countdown", {"number": number - step}).unwrap()

    runtime.skill(functools.partial(countdown, 1), effect="read")
    assert runtime.run("countdown", {"number": 3}).unwrap() == 3


def test_no_file_can_pose_as_a_function(runtime, write_skill):
    runtime.skill(lambda: "real", name="pay", description="Pay.", effect="read")
    write_skill("pay", {"run": {"command": ["echo", "file"]}})
    write_skill("direct", {"run": {"function": "0"}})
    write_skill("inline", {"steps": [{"id": "a", "run": {"function": "0"}}]})
    (write_skill("named") / "SKILL.md").write_text('---\nname: "@function#pay"\ndescription: Pay.\n---\n')
    listing = runtime.list()
    assert [skill.id for skill in listing.skills] == ["@function#pay"]
    assert ["function" in problem.message for problem in listing.problems] == [True] * 3
    assert runtime.run("pay").data == "real"


def test_what_a_partial_fixes_is_not_for_callers(runtime):
    def pay(amount: int, key: str, lock: threading.Event) -> str:
        """Pay."""
        return key

    runtime.skill(functools.partial(pay, key="secret", lock=threading.Event()), effect="read")
    assert runtime.tools().tools[0]["function"]["parameters"]["properties"] == {"amount": {"type": "integer"}}
    assert runtime.run("pay", {"amount": 1}).data == "secret"
    assert runtime.run("pay", {"amount": 1, "key": "other"}).error.code == "invalid_input"


def test_pydantics_paths_secrets_and_times_are_treated_as_our_own(runtime):
    class Upload(pydantic.BaseModel, strict=True):
        file: pydantic.FilePath
        password: pydantic.SecretStr
        day: date

    class Receipt(pydantic.BaseModel):
        at: datetime

    @runtime.skill(effect="read")
    def upload(what: Upload) -> Receipt:
        """Upload a file."""
        return Receipt(at=f"{what.day}T09:00:00")

    def misplaced(count: int = pydantic.Field(3, ge=1)):
        """Count."""

    Path("note").touch()
    given = {"file": "note", "password": "hunter2222", "day": "2027-01-02"}
    result = runtime.run("upload", {"what": given})
    assert result.unwrap() == {"at": "2027-01-02T09:00:00"}
    assert "hunter2222" not in str(runtime.trace(result.trace_id))
    assert runtime.run("upload", {"what": given | {"file": "../state/config.toml"}}).status == "error"
    with pytest.raises(TypeError, match="in `Annotated`"):
        runtime.skill(misplaced)


def test_two_objects_do_not_share_a_methods_cache():
    @dataclass
    class Shop:
        name: str

        def owner(self) -> str:
            """Name the owner."""
            return self.name

    for name in "ab":
        runtime = skillway.Runtime([])
        runtime.skill(Shop(name).owner, effect="read", cache="1h")
        results = [runtime.run("owner") for _ in range(2)]
        assert [(result.data, result.cached) for result in results] == [(name, False), (name, True)]


def test_values_that_meet_their_annotations_pass(runtime):
    class Note(pydantic.BaseModel):
        text: str | None

    @dataclass
    class Code:
        value: int | str

    @runtime.skill(effect="read")
    def note(at: time = time(9)) -> Note:
        """Give a note."""
        return Note(text="")

    @runtime.skill(effect="read")
    def code() -> Code:
        """Give a code."""
        return Code("")

    assert (runtime.run("note").unwrap(), runtime.run("code").unwrap()) == ({"text": ""}, {"value": ""})


@pytest.mark.parametrize(
    ("kind", "result", "data"),
    [
        (dict[date, int], {date(2027, 1, 2): 1}, {"2027-01-02": 1}),
        (list[dict[Size, int]], [{Size.SMALL: 1}], [{"small": 1}]),
        (dict[UUID, int], {UUID(int=0): 1}, {str(UUID(int=0)): 1}),
        (Sequence[int], range(2), [0, 1]),
        (Sequence[Size], deque(Size), ["small", "large"]),
        (Iterable[str], {"b": 1, "a": 2}.keys(), ["b", "a"]),
        (Iterable[int], {"b": 1, "a": 2}.values(), [1, 2]),
        (Iterable[dict[Size, int]], ({size: 1} for size in Size), [{"small": 1}, {"large": 1}]),
    ],
)
def test_a_result_that_meets_its_annotation_is_written(runtime, kind, result, data):
    @runtime.skill
    def give() -> kind:
        """Give a result."""
        return result

    assert runtime.run("give", yes=True).unwrap() == data


def test_a_result_that_cannot_be_written_says_why(runtime):
    def grid() -> dict[tuple[int, int], int]:
        """Give a grid."""

    with pytest.raises(TypeError, match="the keys of a JSON object"):
        runtime.skill(grid)
    runtime.skill(lambda: (1 / number for number in [0]), name="lazy", description="Divide.", effect="read")
    assert "ZeroDivisionError" in runtime.run("lazy").error.message


def test_a_secret_arrives_whole_and_stays_out_of_the_journal(runtime):
    class Login(pydantic.BaseModel):
        password: pydantic.SecretStr = pydantic.Field(alias="pass")
        second: pydantic.SecretStr | None = None
        spares: list[pydantic.SecretBytes] = []
        pin: pydantic.SecretStr = pydantic.SecretStr("usual")

    seen = []

    @runtime.skill
    def log_in(login: Login, token: pydantic.SecretStr) -> Login:
        """Log in."""
        seen.append((login, token.get_secret_value()))
        return login

    given = {"pass": "hunter-one", "second": "hunter-two", "spares": ["hunter-three"]}
    for login in [Login(**given), given]:
        waiting = runtime.run("log-in", {"login": login, "token": pydantic.SecretStr("hunter-four")})
        result = runtime.approve(waiting.trace_id)
        assert (result.status, seen.pop()) == ("success", (Login(**given), "hunter-four"))
        assert "hunter" not in str([result, runtime.trace(result.trace_id)])
