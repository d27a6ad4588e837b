"""Runs an agent against a model on loopback, and prints the requests that the model got.

With MODEL_COMMAND, the model first asks Claude Code or Gemini CLI to run that in its shell. It refuses all else.
"""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

commands = [command for command in [os.environ.get("MODEL_COMMAND")] if command]


def anthropic_call(command):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [],
        "usage": usage,
    }
    call = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
    arguments = {
        "type": "input_json_delta",
        "partial_json": json.dumps({"command": command}),
    }
    events = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": call},
        {"type": "content_block_delta", "index": 0, "delta": arguments},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def gemini_call(command):
    call = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
    candidate = {"content": {"role": "model", "parts": [call]}, "finishReason": "STOP"}
    return f"data: {json.dumps({'candidates': [candidate]})}\n\n"


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"])).decode()
        print(request, flush=True)
        if commands and '"name":"Bash"' in request:
            self.answer(200, "text/event-stream", anthropic_call(commands.pop()))
        elif commands and '"name":"run_shell_command"' in request:
            self.answer(200, "text/event-stream", gemini_call(commands.pop()))
        else:
            error = {
                "type": "invalid_request_error",
                "code": 400,
                "message": "this model only listens",
            }
            self.answer(400, "application/json", json.dumps({"error": error}))

    def answer(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


server = ThreadingHTTPServer(("127.0.0.1", int(os.environ["MODEL_PORT"])), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
subprocess.run(sys.argv[1:], stdout=sys.stderr, timeout=120, check=False)
