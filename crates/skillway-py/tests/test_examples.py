"""The examples, with the real SDKs, against a local server that plays the model."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

DATES = {"start": "2027-01-02", "end": "2027-03-15"}


def openai_answer(request):
    last = request["messages"][-1]
    if last["role"] == "tool":
        assert last["tool_call_id"] == request["messages"][-2]["tool_calls"][0]["id"]
        message = {"content": json.loads(last["content"])["reply"]}
    else:
        tool = request["tools"][0]["function"]
        assert tool["parameters"]["required"] == list(DATES)
        function = {"name": tool["name"], "arguments": json.dumps(DATES)}
        message = {"content": None, "tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
    return {"id": "1", "object": "chat.completion", "created": 0, "model": request["model"], "choices": [choice]}


def anthropic_answer(request):
    last = request["messages"][-1]["content"]
    if isinstance(last, list):
        assert last[0]["tool_use_id"] == request["messages"][-2]["content"][0]["id"]
        block = {"type": "text", "text": json.loads(last[0]["content"])["reply"]}
    else:
        tool = request["tools"][0]
        assert tool["input_schema"]["required"] == list(DATES)
        block = {"type": "tool_use", "id": "toolu_1", "name": tool["name"], "input": DATES}
    return {"id": "1", "type": "message", "role": "assistant", "model": request["model"], "content": [block]}


class ScriptedModel(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = {"/v1/chat/completions": openai_answer, "/v1/messages": anthropic_answer}[self.path](request)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


@pytest.fixture(params=["openai_agent", "anthropic_agent", "langgraph_agent"])
def example(request, root, monkeypatch):
    """Runs an example on a library, with what is typed, and gives what it printed."""
    program = root / f"examples/python/{request.param}.py"

    def run(skills, typed=""):
        question = "How many days are there from 2027-01-02 to 2027-03-15?"
        line = [sys.executable, program, skills, "scripted", question]
        return subprocess.check_output(line, input=typed, text=True, timeout=120)

    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        settings = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_BASE": f"{url}/v1", "ANTHROPIC_BASE_URL": url}
        settings |= {"OPENAI_API_KEY": "test", "ANTHROPIC_API_KEY": "test", "LANGSMITH_TRACING": "false"}
        for name, value in (settings | {"no_proxy": "127.0.0.1"}).items():
            monkeypatch.setenv(name, value)
        yield run
        server.shutdown()


def test_the_model_calls_a_skill_and_gets_its_result(example, examples):
    assert example(examples) == "72 days.\n"


def test_a_write_is_put_to_the_person(example, write_skill):
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in DATES}, "required": list(DATES)}
    contract = {"effect": "write", "input_schema": schema, "run": {"command": ["echo", "ok"]}, "reply": "Booked."}
    printed = example(write_skill("how-many-days", contract).parent, typed="y\n")
    assert printed.startswith("how-many-days {") and printed.endswith("? Booked.\n")
