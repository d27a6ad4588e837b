"""Runs an agent against a model on loopback that refuses every request, and prints the requests that it got."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        print(self.rfile.read(int(self.headers["Content-Length"])).decode(), flush=True)
        body = b'{"error": {"type": "invalid_request_error", "code": 400, "message": "this model only listens"}}'
        self.send_response(400)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


server = ThreadingHTTPServer(("127.0.0.1", int(os.environ["MODEL_PORT"])), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
subprocess.run(sys.argv[1:], stdout=sys.stderr, timeout=120, check=False)
