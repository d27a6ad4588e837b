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


@pytest.mark.parametrize("example", ["openai_agent", "anthropic_agent", "langgraph_agent"])
def test_the_model_calls_a_skill_and_gets_its_result(example, examples, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        settings = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_BASE": f"{url}/v1", "ANTHROPIC_BASE_URL": url}
        settings |= {"OPENAI_API_KEY": "test", "ANTHROPIC_API_KEY": "test", "LANGSMITH_TRACING": "false"}
        for name, value in (settings | {"no_proxy": "127.0.0.1"}).items():
            monkeypatch.setenv(name, value)
        request = "How many days are there from 2027-01-02 to 2027-03-15?"
        line = [sys.executable, examples.parent / f"python/{example}.py", examples, "scripted", request]
        printed = subprocess.check_output(line, text=True, timeout=120)
        server.shutdown()
    assert printed == "72 days.\n"
