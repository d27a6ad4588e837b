import asyncio
import json
import os
import re
import subprocess
import urllib.request
import uuid

import pytest
import skillway


def register(runtime, **contract):
    sent = []

    @runtime.skill(**contract)
    def send(text: str) -> dict[str, int]:
        """Send a message."""
        sent.append(text)
        return {"count": len(sent)}

    return sent


def test_a_function_is_a_write_unless_it_says_otherwise(runtime):
    sent = register(runtime)
    first, second, third = (runtime.run("send", {"text": text}) for text in "abc")
    assert (first.status, first.approvals[0].run, sent) == ("needs_approval", {"function": "send"}, [])
    assert [run.approvals[0].input["text"] for run in runtime.pending()] == ["a", "b", "c"]
    with pytest.raises(skillway.SkillwayError, match="a different call"):
        runtime.approve(first.trace_id, fingerprints=[second.approvals[0].fingerprint])
    assert runtime.approve(first.trace_id).data == {"count": 1}
    assert runtime.reject(second.trace_id).error.code == "rejected"
    assert runtime.cancel(third.trace_id).error.code == "cancelled"
    assert (sent, runtime.pending()) == (["a"], [])


@pytest.mark.parametrize(("verdict", "status"), [(True, "success"), (False, "error"), (None, "needs_approval")])
def test_a_callback_of_either_kind_decides_for_either_runtime(runtime, verdict, status):
    sent = register(runtime)

    async def awaited(call):
        await asyncio.sleep(0)
        return verdict if call.input == {"text": "a"} else "unexpected"

    for approver in [awaited, lambda _: verdict]:
        deciding = runtime.with_context(on_approval=approver)
        assert deciding.run("send", {"text": "a"}).status == status
        assert asyncio.run(deciding.aio.run("send", {"text": "a"})).status == status
    assert len(sent) == (4 if verdict else 0)


def test_a_callback_that_gives_no_verdict_approves_nothing(runtime):
    def interrupted(_):
        raise KeyboardInterrupt

    sent = register(runtime)
    for approver, error in [
        (lambda _: "no", TypeError),
        (lambda _: 1 / 0, ZeroDivisionError),
        (interrupted, KeyboardInterrupt),
    ]:
        with pytest.raises(error):
            runtime.with_context(on_approval=approver).run("send", {"text": "a"})
    assert ([run.error_code or run.status for run in runtime.runs()], sent) == (
        ["cancelled", *["needs_approval"] * 2],
        [],
    )


@pytest.fixture(params=["alone", "cluster"])
def anywhere(request, home):
    """The config of one machine, or of a cluster in which no node works."""
    if request.param == "alone":
        yield
        return
    server, temporal = os.environ.get("SKILLWAY_TEST_POSTGRES"), os.environ.get("SKILLWAY_TEST_TEMPORAL")
    if not (server and temporal):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("SKILLWAY_TEST_POSTGRES or _TEMPORAL is not set")
    name = f"python_{uuid.uuid4().hex}"
    subprocess.run(["psql", "-qc", f"CREATE DATABASE {name}", server], check=True)
    with (home / "config.toml").open("a") as config:
        config.write(f'[store]\nurl = "{server.rsplit("/", 1)[0]}/{name}"\n[temporal]\naddress = "{temporal}"\n')
    yield
    subprocess.run(["psql", "-qc", f"DROP DATABASE {name} WITH (FORCE)", server], check=True)


def test_an_approval_given_elsewhere_waits_for_the_program(anywhere, runtime, command):
    sent = register(runtime)
    run = runtime.run("send", {"text": "a"}).trace_id
    approved = command("approve", run)
    assert (approved["status"], "a function in another program" in approved["reply"]) == ("running", True)
    assert "another program" in command("trace", run)["result"]["reply"]
    events = runtime.trace(run).events
    assert "a function in another program" in command("resume", run)["error"]["message"]
    assert (runtime.trace(run).events, sent) == (events, [])

    assert [waiting.trace_id for waiting in runtime.runs(status="running")] == [run]
    assert [runtime.resume(run).data for _ in range(2)] == [{"count": 1}] * 2
    assert (command("replay", run)["replay"]["diverged"], sent) == (False, ["a"])

    dropped = runtime.run("send", {"text": "b"}).trace_id
    command("approve", dropped)
    assert command("cancel", dropped)["error"]["code"] == "cancelled"
    assert (runtime.resume(dropped).status, sent) == ("error", ["a"])


def test_a_server_records_the_approval_of_a_flows_step(anywhere, runtime, command, script, write_skill, tmp_path):
    steps = [
        {"id": "first", "skill": "send", "input": {"text": "a"}},
        {"id": "echo", "run": {"command": ["echo", "sent {{ steps.first.count }}"]}},
        {"id": "second", "skill": "send", "input": {"text": "{{ steps.echo.text }}"}},
    ]
    write_skill("flow", {"steps": steps})
    sent = register(runtime)
    run = runtime.run("flow").trace_id
    key = command("keys", "create", "supervisor", "--role", "approve")["key"]
    serve = [script, "--json", "--skills", tmp_path / "skills", "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
            request = urllib.request.Request(f"{url}/v1/runs/{run}/approve", b"{}", headers)
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as answer:
                assert (answer.status, "another program" in json.load(answer)["reply"], sent) == (202, True, [])
            assert runtime.with_context(on_approval=lambda _: True).resume(run).status == "success"
        finally:
            server.kill()
    assert sent == ["a", "sent 1"]


def test_a_function_can_be_chosen_in_answer_to_a_question(anywhere, runtime, command):
    for name in ["north", "south"]:
        runtime.skill(lambda: "open", name=name, description="Tell whether the warehouse is open.", effect="read")
    asked = runtime.ask("tell whether the warehouse is open")
    assert asked.status == "needs_input"
    assert "has not registered" in command("resume", asked.trace_id, "south")["error"]["message"]
    answered = runtime.resume(asked.trace_id, "south")
    assert (answered.skill, answered.data) == ("south", "open")


def test_an_approval_does_not_cover_another_contract(runtime, command, tmp_path):
    register(runtime, version="1.0.0")
    run = runtime.run("send", {"text": "a"}).trace_id
    command("approve", run)
    changed, restarted = (skillway.Runtime(tmp_path / "skills") for _ in range(2))
    register(changed, version="2.0.0")
    with pytest.raises(skillway.SkillwayError, match="another contract"):
        changed.resume(run)
    register(restarted, version="1.0.0")
    assert restarted.resume(run).status == "success"


def test_a_write_that_a_crash_interrupted_is_asked_about_again(python, runtime):
    python('''
        import os

        @runtime.skill
        def send(text: str) -> dict[str, int]:
            """Send a message."""
            os._exit(0)

        runtime.run("send", {"text": "a"}, yes=True)
    ''')
    sent = register(runtime)
    result = runtime.resume(runtime.runs()[0].trace_id)
    assert ("may have taken effect" in result.approvals[0].reason, sent) == (True, [])


@pytest.mark.parametrize(("decision", "status"), [("approve", "success"), ("reject", "error")])
def test_a_decision_made_elsewhere_while_the_callback_thinks_stands(runtime, command, decision, status):
    sent = register(runtime)
    slow = runtime.with_context(on_approval=lambda call: bool(command(decision, call.trace_id)))
    assert (slow.run("send", {"text": "a"}).status, len(sent)) == (status, status == "success")


def test_the_manuals_loop_resumes_more_than_a_page(runtime, root, tmp_path):
    sent, elsewhere = register(runtime), skillway.Runtime(tmp_path / "skills")
    for number in range(60):
        elsewhere.approve(runtime.with_context(caller=f"web-{number}").run("send", {"text": "a"}).trace_id)
    assert sent == []
    programs = re.findall(r"```python\n(.*?)```", (root / "docs/python.md").read_text(), re.DOTALL)
    (loop,) = (program for program in programs if "runtime.resume(" in program)
    exec(loop, {"runtime": runtime, "skillway": skillway})  # noqa: S102
    assert len(sent) == 60
