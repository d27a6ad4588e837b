import asyncio
import inspect
import json
import pickle
import re
import subprocess
import sys
import time
from datetime import date, datetime

import pytest
import skillway

DAYS = "How many days are there from 2027-01-02 to 2027-03-15?"
DATES = {"start": date(2027, 1, 2), "end": "2027-03-15"}


@pytest.fixture
def library(examples):
    return skillway.Runtime(examples)


def test_results_are_the_command_lines_json(library, examples, command):
    for arguments in [("list",), ("show", "date-diff"), ("route", DAYS), ("plan", DAYS)]:
        ours = getattr(library, arguments[0])(*arguments[1:])
        assert json.loads(json.dumps(ours)) == command("--skills", examples, *arguments)


def test_a_request_is_answered_in_the_sandbox_and_recorded(library):
    result = library.ask(DAYS, skill="date-diff")
    assert (result.status, result.data, result["reply"]) == ("success", {"days": 72}, "72 days.")
    assert (result.error, result.degraded, result.approvals, "error" in result) == (None, False, [], False)
    assert pickle.loads(pickle.dumps(result)) == result == library.result(result.trace_id)
    assert library.trace(result.trace_id).result.unwrap() == {"days": 72}
    assert [run.trace_id for run in library.runs(since=datetime(2020, 1, 1))] == [result.trace_id]
    assert library.runs(status="error") == []
    assert library.replay(result.trace_id).replay["diverged"] is False
    assert library.replay(result.trace_id, live=True).data == {"days": 72}


def test_the_async_runtime_has_the_same_operations(library):
    async def main():
        runs = await asyncio.gather(*(library.aio.run("date-diff", DATES) for _ in range(3)))
        return [run.data for run in runs], await library.aio.route_many([DAYS, "calculate 2+2"], top=1)

    data, routes = asyncio.run(main())
    assert data == [{"days": 72}] * 3
    assert [route.candidates[0].name for route in routes] == ["date-diff", "calculator"]


def test_a_question_is_answered_by_resuming(library):
    asked = library.run("date-diff", {"start": "2027-01-02"})
    assert (asked.status, asked.missing) == ("needs_input", ["end"])
    assert library.resume(asked.trace_id, "15 March 2027").data == {"days": 72}


@pytest.mark.parametrize(
    ("attempt", "code"),
    [
        (lambda library: library.show("nothing"), "not_found"),
        (lambda library: library.run("nothing").unwrap(), "not_found"),
        (lambda library: library.run("date-diff").unwrap(), "needs_input"),
        (lambda library: library.run("date-diff", {"start": object()}), "invalid_input"),
        (lambda library: library.run("date-diff", {"start": float("nan")}), "invalid_input"),
        (lambda library: library.run("date-diff", [1]), "invalid_input"),
        (lambda library: library.route(None), "invalid_request"),
        (lambda library: library.route("\ud800"), "invalid_request"),
        (lambda library: library.route("x" * (2 << 20)), "too_large"),
        (lambda library: library.approve("0" * 32), "not_found"),
        (lambda library: library.read_file("date-diff", "../x"), "permission_denied"),
        (lambda library: skillway.Runtime("no-such-folder"), "not_found"),
    ],
)
def test_errors_are_exceptions_with_a_code(library, attempt, code):
    with pytest.raises(skillway.SkillwayError) as raised:
        attempt(library)
    again = pickle.loads(pickle.dumps(raised.value))
    assert (again.code, again.retryable) == (code, False)


def test_a_plain_skill_is_found_loaded_and_granted_access(runtime, write_skill, tmp_path):
    folder = write_skill("notes", show='cat "$1"')
    (folder / "all.bin").write_bytes(bytes(range(256)))
    (tmp_path / "private").write_text("hello")
    assert runtime.find("the notes skill").candidates[0].name == "notes"
    assert "notes" in runtime.prompt().text
    assert runtime.load("notes", "this").instructions.strip() == "Do this."
    assert runtime.read_file("notes", "all.bin") == bytes(range(256))

    assert runtime.exec("notes", "show.sh", [tmp_path / "private"]).status == "error"
    assert runtime.trust("notes", read=tmp_path / "private").read == [str(tmp_path / "private")]
    assert runtime.exec("notes", "show.sh", [tmp_path / "private"]).data["stdout"] == "hello"
    assert [grant.valid for grant in runtime.grants()] == [True]
    assert (len(runtime.revoke("notes")), runtime.grants()) == (1, [])


def test_edits_to_the_library_are_taken_up(runtime, write_skill):
    assert runtime.list().skills == []
    write_skill("late")
    deadline = time.monotonic() + 20
    while not runtime.list().skills and time.monotonic() < deadline:
        time.sleep(0.05)
    assert [skill.name for skill in runtime.list().skills] == ["late"]


def test_feedback_changes_routing_until_it_is_undone(library):
    library.feedback("calculator", request="frobnicate the widget")
    assert library.route("frobnicate the widget").candidates[0].name == "calculator"
    assert library.list_feedback() == [library.undo_feedback()]
    assert library.route("frobnicate the widget").decision == "none"


def test_a_models_calls_are_pooled_and_its_mistakes_are_answers(runtime):
    @runtime.skill(effect="read")
    def numbers(count: int) -> list[int]:
        """List numbers."""
        return list(range(count))

    offered = runtime.tools()
    shown = runtime.call_tool(offered, "numbers", '{"count": 10000}')
    assert len(shown["data"]) < 10000
    assert runtime.read_result(shown["handle"], offset=9998).value == [9998, 9999]
    for name, arguments, code in [("other", {}, "not_found"), ("numbers", "{", "invalid_input")]:
        assert runtime.call_tool(offered, name, arguments)["error"]["code"] == code


def test_the_command_runs_skills_and_sets_itself_up(command, script, examples, tmp_path, monkeypatch):
    assert command("--skills", examples, "ask", "/date-diff " + DAYS)["reply"] == "72 days."
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    command("setup", "claude", "--yes")
    assert f"{script} " in (tmp_path / ".claude/settings.json").read_text()
    assert (
        subprocess.run([sys.executable, "-m", "skillway", "nonsense"], capture_output=True, check=False).returncode == 2
    )


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_examples_run(page, root, python, examples, tmp_path):
    (tmp_path / "work/examples").symlink_to(examples.parent)
    (tmp_path / "state/config.toml").write_text("")
    program = "\n".join(re.findall(r"```python\n(.*?)```", (root / page).read_text(), re.DOTALL))
    assert python(program) == re.findall(r"print\(.*  # (.*)", program) != []


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda runtime: runtime.runs(since="2h"), "`since` must be a datetime, not a str"),
        (lambda runtime: runtime.ask(None), "`request` must be a str, not None"),
        (lambda runtime: asyncio.run(runtime.aio.route("x", top=-1)), "`top` must be an int of 0 or more, not -1"),
        (lambda runtime: runtime.call_tool(runtime.tools().tools, "x", {}), "`offered` must be the whole result"),
        (lambda runtime: runtime.skill(json.JSONDecoder), "JSONDecoder is a class"),
    ],
)
def test_a_wrong_argument_is_named(runtime, attempt, cause):
    with pytest.raises((TypeError, skillway.SkillwayError), match=cause):
        attempt(runtime)


def test_the_offered_tools_may_have_been_stored_as_json(runtime):
    runtime.skill(lambda: 1, name="one", description="Answer.", effect="read")
    assert runtime.call_tool(json.loads(json.dumps(runtime.tools())), "one", {})["data"] == 1


def test_runs_are_found_by_any_name_that_runs_the_skill(runtime):
    runtime.skill(lambda: 1, name="refund-order", description="Refund.")
    run = runtime.run("refund_order").trace_id
    for name in ["refund-order", "refund_order", "@function#refund-order"]:
        assert [found.trace_id for found in runtime.runs(skill=name)] == [run]
    assert runtime.runs(skill="nothing") == []


def test_a_signature_shows_the_result(runtime):
    assert [inspect.signature(view.run).return_annotation for view in [runtime, runtime.aio]] == ["Envelope"] * 2
