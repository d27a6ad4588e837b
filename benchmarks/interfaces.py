"""Times each feature through each interface, at a small size, the usual one and ten times that. Prints Markdown.

    python benchmarks/interfaces.py target/release/skillway

The Python column needs the `skillway` package to be importable. Libraries and indexes are kept in --work.
"""

import argparse
import gzip
import http.client
import importlib
import importlib.util
import itertools
import json
import os
import random
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
WILD = ROOT.parent / "shared/wild/skills.jsonl.gz"
INTERFACES = ("Command", "MCP", "HTTP", "Python")
SECONDS_A_CELL = 0.6
MOST_REPEATS = 100
Json = dict[str, Any]
Operation = Callable[[], Any]


@dataclass(frozen=True)
class Size:
    skills: int
    request_words: int
    rows: int
    steps: int


SIZES = {"small": Size(30, 8, 1, 2), "usual": Size(1000, 60, 1000, 20), "large": Size(10_000, 600, 10_000, 200)}


def write_skill(folder: Path, description: str, contract: Json | None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    body = "Follow these steps with care.\n" * 200
    (folder / "SKILL.md").write_text(f"---\nname: {folder.name}\ndescription: {description}\n---\n{body}")
    if contract:
        (folder / "skillway.yaml").write_text(json.dumps(contract))


def write_library(folder: Path, size: Size, texts: list[str]) -> None:
    if (folder / "bench-flow").exists():
        return
    for number, text in zip(range(size.skills), itertools.cycle(texts)):
        (folder / f"wild/{number // 1000}/s{number}").mkdir(parents=True, exist_ok=True)
        (folder / f"wild/{number // 1000}/s{number}/SKILL.md").write_bytes(text.encode())
    row = {"type": "object", "properties": {"id": {"type": "integer"}, "text": {"type": "string"}}}
    rows = {"type": "object", "properties": {"rows": {"type": "array", "items": row}}}
    echo = {"run": {"command": ["cat"]}, "input_schema": rows, "output_schema": rows}
    parcel = {
        "run": {"command": ["cat"]},
        "input": {"weight": {"type": "number", "required": True}, "day": {"type": "string", "format": "date"}},
        "examples": ["quote the postage for a [3](weight) kg parcel on [2027-02-01](day)"],
    }
    write_skill(folder / "bench-echo", "Gives its rows back.", echo)
    write_skill(folder / "bench-write", "Files its rows.", echo | {"effect": "write"})
    write_skill(folder / "bench-postage", "Quotes the postage for a parcel of some weight.", parcel)
    write_skill(folder / "bench-plain", "Explains how to fold a paper crane.", None)
    steps = [{"id": f"s{n}", "skill": "bench-echo", "after": [f"s{n - 1}"] if n else []} for n in range(size.steps)]
    write_skill(folder / "bench-flow", "Chains steps.", {"steps": steps})


def requests(texts: list[str], words: int) -> Iterator[str]:
    """Prose from skills' bodies, which no routing weight was chosen on. None is sent twice."""
    for text in itertools.cycle(texts):
        prose = [word for word in text.split("---", 2)[-1].split() if word.isalpha()]
        if len(prose) >= words:
            start = random.randrange(len(prose) - words + 1)
            yield " ".join(prose[start : start + words])


class Interfaces:
    """One library, open through all four."""

    def __init__(self, binary: Path, library: Path, stack: ExitStack) -> None:
        self.command = [str(binary), "--json", "--skills", str(library)]
        self.cli("index")
        keys = [self.cli("keys", "create", f"{role}-{time.time_ns()}", "--role", role) for role in ("call", "approve")]
        self.caller_key, self.approver_key = (key["key"] for key in keys)
        self.agent = self.start(stack, "mcp")
        client = {"name": "bench", "version": "1"}
        self.rpc("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self.send({"method": "notifications/initialized"})
        server = self.start(stack, "serve", "--listen", "127.0.0.1:0")
        assert server.stdout
        self.address = json.loads(server.stdout.readline())["url"].removeprefix("http://")
        self.connection = http.client.HTTPConnection(self.address)
        has_module = importlib.util.find_spec("skillway")
        self.python: Any = has_module and importlib.import_module("skillway").Runtime(skills=[str(library)])

    def start(self, stack: ExitStack, *arguments: str) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        process = stack.enter_context(
            subprocess.Popen([*self.command, *arguments], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        )
        stack.callback(process.terminate)
        return process

    def cli(self, *arguments: str, stdin: str = "") -> Any:
        return json.loads(self.text(*arguments, stdin=stdin))

    def text(self, *arguments: str, stdin: str = "") -> bytes:
        done = subprocess.run([*self.command, *arguments], input=stdin.encode(), capture_output=True, check=False)
        assert done.returncode in (0, 3, 4, 5) or arguments[0] == "lint", (arguments[0], done.stdout, done.stderr)
        return done.stdout

    def send(self, message: Json) -> None:
        assert self.agent.stdin
        self.agent.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.agent.stdin.flush()

    def rpc(self, method: str, params: Json) -> Any:
        assert self.agent.stdout
        self.send({"id": 1, "method": method, "params": params})
        return next(answer for answer in map(json.loads, self.agent.stdout) if "id" in answer)["result"]

    def tool(self, tool: str, **arguments: Any) -> Any:
        result = self.rpc("tools/call", {"name": tool, "arguments": arguments})
        assert not result.get("isError"), result
        return result

    def http(self, path: str, body: Json | None = None, key: str = "") -> Any:
        headers = {"Authorization": f"Bearer {key or self.caller_key}", "Content-Type": "application/json"}
        method, text = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        self.connection.request(method, path, text, headers)
        reply = self.connection.getresponse()
        answer = json.loads(reply.read())
        assert reply.status == 200, answer
        return answer


def features(via: Interfaces, size: Size, prose: Iterator[str]) -> dict[str, list[Operation | None]]:
    """For each feature, how to use it through each of `INTERFACES`, where it can be."""
    numbers, python = itertools.count(1), via.python

    def rows() -> Json:
        # Each differs, or the loop guard would refuse an agent's fourth call.
        return {
            "rows": [{"id": next(numbers), "text": "a line of ordinary text, 一行普通的文字"} for _ in range(size.rows)]
        }

    def postage() -> str:
        return f"quote the postage for a {next(numbers)} kg parcel on 2027-03-04"

    def run(name: str, make_input: Callable[[], Json]) -> list[Operation | None]:
        return [
            lambda: via.cli("run", name, "--input", "-", stdin=json.dumps(make_input())),
            lambda: via.tool("run_skill", name=name, input=make_input()),
            lambda: via.http(f"/v1/skills/{name}/run", {"input": make_input()}),
            lambda: python.run(name, make_input()),
        ]

    def approve_over_http() -> Any:
        waiting = via.http("/v1/skills/bench-write/run", {"input": rows()})
        return via.http(f"/v1/runs/{waiting['trace_id']}/approve", {}, via.approver_key)

    flow = via.http("/v1/skills/bench-flow/run", {"input": {}})["trace_id"]
    return {
        "List": [lambda: via.cli("list"), None, lambda: via.http("/v1/skills"), lambda: python.list()],
        "Load a skill": [
            lambda: via.cli("show", "bench-plain"),
            lambda: via.tool("load_skill", name="bench-plain"),
            lambda: via.http("/v1/skills/bench-plain"),
            lambda: python.show("bench-plain"),
        ],
        "Route": [
            lambda: via.cli("route", next(prose)),
            lambda: via.tool("find_skills", request=next(prose)),
            lambda: via.http("/v1/route", {"request": next(prose)}),
            lambda: python.route(next(prose)),
        ],
        "Plan": [
            lambda: via.cli("plan", next(prose)),
            None,
            lambda: via.http("/v1/plan", {"request": next(prose)}),
            lambda: python.plan(next(prose)),
        ],
        "Ask": [
            lambda: via.cli("ask", postage()),
            None,
            lambda: via.http("/v1/ask", {"request": postage()}),
            lambda: python.ask(postage()),
        ],
        "Run": run("bench-echo", rows),
        "Run and approve": [
            lambda: via.cli(
                "approve", via.cli("run", "bench-write", "--input", "-", stdin=json.dumps(rows()))["trace_id"]
            ),
            None,
            approve_over_http,
            lambda: python.approve(python.run("bench-write", rows()).trace_id),
        ],
        "Flow": run("bench-flow", lambda: {"n": next(numbers)}),
        "Trace of the flow": [
            lambda: via.cli("trace", flow),
            None,
            lambda: via.http(f"/v1/runs/{flow}/trace"),
            lambda: python.trace(flow),
        ],
        "Recent runs": [lambda: via.cli("runs"), None, lambda: via.http("/v1/runs"), lambda: python.runs()],
        "Hook": [lambda: via.text("hook", "--host", "claude", stdin=json.dumps({"prompt": next(prose)}))],
        "Prompt index": [lambda: via.text("prompt")],
        "Lint": [lambda: via.text("lint")],
        "Report": [lambda: via.cli("report")],
    }


def median_ms(operation: Operation) -> float:
    times: list[float] = []
    # The first is a warm-up, unless it alone takes seconds.
    while len(times) < MOST_REPEATS and (len(times) < 4 or sum(times[1:]) < SECONDS_A_CELL) and sum(times) < 5:
        began = time.perf_counter()
        operation()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:] or times) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--work", type=Path, default=Path.home() / ".cache/skillway-bench/interfaces")
    parser.add_argument("--sizes", nargs="*", default=list(SIZES), choices=list(SIZES))
    parser.add_argument("--only", nargs="*", help="the features to time")
    arguments = parser.parse_args()
    with gzip.open(WILD, "rt") as lines:
        texts = [json.loads(line)["text"] for line in lines]
    random.seed(11)
    random.shuffle(texts)
    table: dict[str, list[list[str]]] = {}
    for name in arguments.sizes:
        size, library = SIZES[name], arguments.work.resolve() / name
        os.environ["SKILLWAY_HOME"] = f"{library}-state"
        for file in Path(f"{library}-state").glob("skillway.db*"):
            file.unlink()
        write_library(library, size, texts)
        with ExitStack() as stack:
            via = Interfaces(arguments.binary.resolve(), library, stack)
            for feature, ways in features(via, size, requests(texts, size.request_words)).items():
                if arguments.only and feature not in arguments.only:
                    continue
                # A server hangs up on a client that has been idle for long.
                via.connection.close()
                cells = table.setdefault(feature, [[] for _ in INTERFACES])
                for interface, cell, operation in zip(INTERFACES, cells, ways):
                    if operation and (interface != "Python" or via.python):
                        time_ms = median_ms(operation)
                        cell.append(f"{time_ms:.1f}" if time_ms < 10 else f"{time_ms:,.0f}")
    print(f"| ms: {' / '.join(arguments.sizes)} | {' | '.join(INTERFACES)} |\n|{'---|' * (1 + len(INTERFACES))}")
    for feature, cells in table.items():
        print(f"| {feature} | {' | '.join(' / '.join(cell) for cell in cells)} |")


if __name__ == "__main__":
    main()
