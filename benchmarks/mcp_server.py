"""Compares `skillway mcp` with FastMCP serving the same skills.

    python benchmarks/mcp_server.py target/release/skillway --fastmcp "$SKILLWAY_MCP_TOOLS/venv/bin/python"

The method is in docs/benchmarks.md.
"""

import argparse
import gzip
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WILD = Path(__file__).resolve().parents[2] / "shared/wild/skills.jsonl.gz"
WARM_UP_CALLS = 20

# FastMCP at its quickest: it parses nothing at the start, and answers from memory without a thread.
FASTMCP_TOOL = """
import sys
from functools import cache
from pathlib import Path
from fastmcp import FastMCP

server = FastMCP("skills")
folders = {folder.name: folder for folder in Path(sys.argv[1]).iterdir()}

@cache
def read(name):
    folder = folders[name]
    files = [str(file.relative_to(folder)) for file in folder.rglob("*") if file.name != "SKILL.md"]
    return {"name": name, "instructions": (folder / "SKILL.md").read_text().split("---", 2)[2], "files": files}

@server.tool
async def load_skill(name: str) -> dict:
    return read(name)

server.run(show_banner=False, log_level="ERROR")
"""
# FastMCP's own way to serve skills, which is as resources.
FASTMCP_PROVIDER = """
import sys
from fastmcp import FastMCP
from fastmcp.skills.provider import SkillsDirectoryProvider

FastMCP("skills", providers=[SkillsDirectoryProvider([sys.argv[1]])]).run(show_banner=False, log_level="ERROR")
"""


@dataclass
class Server:
    label: str
    command: list[str]
    loads_resources: bool = False

    def load(self, name: str) -> tuple[str, dict[str, Any]]:
        if self.loads_resources:
            return "resources/read", {"uri": f"skill://{name}/SKILL.md"}
        return "tools/call", {"name": "load_skill", "arguments": {"name": name}}


class Connection:
    """A client that costs as little as it can, so that the server is what is measured."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.pid, self.input, self.output, self.last_id = (
            process.pid,
            process.stdin,
            process.stdout,
            0,
        )

    def send(self, message: dict[str, Any]) -> None:
        self.input.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.input.flush()

    def request(self, method: str, params: dict[str, Any]) -> bytes:
        self.last_id += 1
        self.send({"id": self.last_id, "method": method, "params": params})
        while b'"method"' in (line := self.output.readline())[:40]:
            pass
        if b'"result"' not in line[:60]:
            raise RuntimeError(f"{method} failed: {line[:300]!r}")
        return line

    def resident_megabytes(self) -> float:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.pid)])) / 1024


@contextmanager
def connect(server: Server, state: Path) -> Iterator[tuple[Connection, float]]:
    """Also gives the seconds from the start of the process to its first tool list."""
    environment = {
        **os.environ,
        "SKILLWAY_HOME": str(state),
        "FASTMCP_CHECK_FOR_UPDATES": "off",
    }
    began, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen(server.command, stdin=pipe, stdout=pipe, env=environment, bufsize=1 << 16) as process:
        connection, about = Connection(process), {"name": "benchmark", "version": "1"}
        connection.request(
            "initialize",
            {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about},
        )
        connection.send({"method": "notifications/initialized"})
        connection.request("tools/list", {})
        yield connection, time.perf_counter() - began
        process.terminate()


def write_library(folder: Path, count: int) -> list[str]:
    """Real bodies under plain front matter, so that both servers accept every skill."""
    with gzip.open(WILD, "rt", encoding="utf-8") as lines:
        bodies = [json.loads(line)["text"].split("---", 2)[-1] for line in lines]
    names = [f"skill-{number}" for number in range(count)]
    for number, name in enumerate(names):
        body = bodies[number * len(bodies) // count]
        (folder / name).mkdir(parents=True)
        text = f"---\nname: {name}\ndescription: Number {number} of the benchmark.\n---\nBody of {name}.\n{body}"
        (folder / name / "SKILL.md").write_text(text, encoding="utf-8")
    return names


def calls_a_second(server: Server, connection: Connection, names: list[str], seconds: float) -> float:
    loads = [(*server.load(name), f"Body of {name}.".encode()) for name in names]
    for method, params, _ in loads[:WARM_UP_CALLS]:
        connection.request(method, params)
    calls, began = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - began) < seconds:
        method, params, expected = loads[calls % len(loads)]
        if expected not in connection.request(method, params):
            raise RuntimeError(f"{server.label} gave the wrong skill for {params}")
        calls += 1
    return calls / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--fastmcp", required=True, metavar="PYTHON", help="a Python that has fastmcp")
    parser.add_argument("--skills", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3, help="of calls, in each round")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        library, state = Path(scratch, "skills"), Path(scratch, "state")
        names = write_library(library, options.skills)
        program = [str(options.binary.resolve()), "--skills", str(library)]
        subprocess.run(
            [*program, "index"],
            env={**os.environ, "SKILLWAY_HOME": str(state)},
            check=True,
        )
        ours = Server("Skillway", [*program, "mcp"])
        servers = [
            ours,
            Server("FastMCP, one tool", [options.fastmcp, "-c", FASTMCP_TOOL, str(library)]),
            Server(
                "FastMCP, skills provider",
                [options.fastmcp, "-c", FASTMCP_PROVIDER, str(library)],
                True,
            ),
        ]
        rounds: dict[str, list[tuple[float, float, float]]] = {server.label: [] for server in servers}
        first_starts = []
        for number in range(options.rounds):
            for server in servers:
                with connect(server, state) as (connection, start):
                    rate = calls_a_second(server, connection, names, options.seconds)
                    rounds[server.label].append((start, rate, connection.resident_megabytes()))
            with connect(ours, Path(scratch, f"new-state-{number}")) as (_, start):
                first_starts.append(start)

    medians = {label: [statistics.median(column) for column in zip(*rows)] for label, rows in rounds.items()}
    our_start, our_rate, _ = medians[ours.label]
    print("| Server | Start to tool list | Loads a second | Memory | Skillway's lead: start, loads |")
    print("|---|---|---|---|---|")
    for label, (start, rate, memory) in medians.items():
        lead = "" if label == ours.label else f"{start / our_start:.1f}x, {our_rate / rate:.1f}x"
        print(f"| {label} | {start * 1000:.1f} ms | {rate:,.0f} | {memory:.0f} MB | {lead} |")
    print(f"| Skillway, with no index yet | {statistics.median(first_starts) * 1000:.1f} ms | | | |")


if __name__ == "__main__":
    main()
