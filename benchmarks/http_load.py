"""Loads `skillway serve` on loopback while its skills are edited, and prints what happened as JSON.

Exits with 1 when a call failed, gave a wrong result or is missing from the journal.
"""

import argparse
import asyncio
import collections
import dataclasses
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import aiohttp

Json = dict[str, Any]

EDIT_EVERY_S = 0.1
EDITED_SKILLS = 4
MEMORY_SAMPLES = 12
KINDS = ("run", "route", "run, not waiting", "ask")


@dataclasses.dataclass
class Tally:
    latencies: dict[str, list[float]] = dataclasses.field(default_factory=lambda: collections.defaultdict(list))
    failures: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    trace_ids: set[str] = dataclasses.field(default_factory=set)
    revisions: set[int] = dataclasses.field(default_factory=set)
    memory_mb: list[float] = dataclasses.field(default_factory=list)
    edits: int = 0


def write_plain(folder: Path, revision: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    description = f"Explains {folder.name}, in revision {revision}."
    (folder / "SKILL.md").write_text(f"---\nname: {folder.name}\ndescription: {description}\n---\nExplain it.\n")


def contract(revision: int) -> str:
    # The version and the output both carry the revision, so a call that mixed two of them shows.
    command = ["sh", "main.sh", "{{ input.number }}", str(revision)]
    return json.dumps(
        {
            "version": f"1.0.{revision}",
            "input_schema": {"number": {"type": "integer", "required": True}},
            "run": {"command": command},
            "timeout": "60s",
        }
    )


def write_command(folder: Path, revision: int) -> None:
    write_plain(folder, revision)
    (folder / "skillway.yaml").write_text(contract(revision))
    # Renamed into place: half a script is a valid script, so no runtime could tell that it is not the new version.
    draft = folder.parent.parent / "main.sh"
    draft.write_text(f'# revision {revision}\necho "{{\\"number\\": $1, \\"revision\\": $2}}"\n')
    draft.replace(folder / "main.sh")


async def edit(library: Path, tally: Tally) -> None:
    """Rewrites, breaks, adds and removes skills in turn."""
    for revision in itertools.count(1):
        called = library / f"count-{revision // 4 % EDITED_SKILLS}"
        if revision % 4 == 1:
            (called / "skillway.yaml").write_text(contract(revision)[:40])
        elif revision % 4 == 2:
            write_command(called, revision)
        elif revision % 4 == 3:
            write_plain(library / "passing", revision)
        else:
            shutil.rmtree(library / "passing")
        tally.edits += 1
        await asyncio.sleep(EDIT_EVERY_S)


async def send(session: aiohttp.ClientSession, path: str, body: Json | None = None) -> Json:
    async with session.request("GET" if body is None else "POST", path, json=body) as response:
        answer: Json = await response.json()
        if not response.ok:
            raise ValueError(f"{response.status}: {answer['error']['message']}")
        return answer


async def call(session: aiohttp.ClientSession, kind: str, number: int, tally: Tally) -> None:
    skill = f"count-{number // len(KINDS) % EDITED_SKILLS}"
    if kind == "route":
        route = await send(session, "/v1/route", {"request": f"explain {skill}"})
        if skill not in [candidate["name"] for candidate in route["candidates"]]:
            raise ValueError("the skill was not a candidate")
        return
    if kind == "ask":
        envelope = await send(session, "/v1/ask", {"request": f"/{skill} number {number}"})
    else:
        envelope = await send(session, f"/v1/skills/{skill}/run", {"input": {"number": number}, "wait": kind == "run"})
    tally.trace_ids.add(envelope["trace_id"])
    while envelope["status"] == "running":
        await asyncio.sleep(0.05)
        envelope = await send(session, f"/v1/runs/{envelope['trace_id']}")
    if envelope["status"] != "success":
        raise ValueError(f"{envelope['status']}: {envelope.get('error', {}).get('message')}")
    revision = int(envelope["version"].rsplit(".", 1)[1])
    if envelope["data"] != {"number": number, "revision": revision}:
        raise ValueError("the result belongs to another call or version")
    tally.revisions.add(revision)


async def client(session: aiohttp.ClientSession, first: int, stride: int, until: float, tally: Tally) -> None:
    for turn in itertools.count():
        began = time.monotonic()
        if began >= until:
            return
        kind = KINDS[(first + turn) % len(KINDS)]
        try:
            await call(session, kind, first + turn * stride, tally)
        except (ValueError, aiohttp.ClientError, TimeoutError) as error:
            tally.failures[f"{kind}: {error!r}"] += 1
        tally.latencies[kind].append((time.monotonic() - began) * 1000)


async def watch_memory(pid: int, every_s: float, tally: Tally) -> None:
    while True:
        await asyncio.sleep(every_s)
        kilobytes = await asyncio.to_thread(subprocess.check_output, ["ps", "-o", "rss=", "-p", str(pid)])
        tally.memory_mb.append(round(int(kilobytes) / 1024, 1))


async def load(url: str, key: str, pid: int, library: Path, clients: int, seconds: float) -> Tally:
    tally = Tally()
    headers = {"Authorization": f"Bearer {key}"}
    async with (
        aiohttp.ClientSession(url, headers=headers, connector=aiohttp.TCPConnector(limit=0)) as session,
        asyncio.TaskGroup() as group,
    ):
        editor = group.create_task(edit(library, tally))
        watcher = group.create_task(watch_memory(pid, seconds / MEMORY_SAMPLES, tally))
        until = time.monotonic() + seconds
        await asyncio.gather(*(client(session, first, clients, until, tally) for first in range(clients)))
        editor.cancel()
        watcher.cancel()
    return tally


def percentiles(latencies: list[float]) -> Json:
    ordered = sorted(latencies)
    return {"median": round(statistics.median(ordered), 1), "p99": round(ordered[len(ordered) * 99 // 100], 1)}


def measure(binary: Path, root: Path, options: argparse.Namespace) -> Json:
    library, state = root / "skills", root / "state"
    for number in range(EDITED_SKILLS):
        write_command(library / f"count-{number}", 0)
    for number in range(options.skills - EDITED_SKILLS):
        write_plain(library / f"topic{number}", 0)
    state.mkdir()
    (state / "config.toml").write_text("routing.encoder = false\n" if options.keywords_only else "")
    command = [str(binary), "--json", "--skills", str(library), "--config", str(state / "config.toml")]
    environment = os.environ | {"SKILLWAY_HOME": str(state)}

    def skillway(*arguments: str) -> Any:
        return json.loads(subprocess.check_output([*command, *arguments], env=environment))

    skillway("index")
    key = skillway("keys", "create", "load")["key"]
    serve = [*command, "serve", "--listen", "127.0.0.1:0"]
    with (
        (root / "serve.log").open("w") as log,
        subprocess.Popen(serve, env=environment, stdout=subprocess.PIPE, stderr=log) as server,
    ):
        try:
            assert server.stdout is not None
            url = json.loads(server.stdout.readline())["url"]
            began = time.monotonic()
            tally = asyncio.run(load(url, key, server.pid, library, options.clients, options.seconds))
            elapsed = time.monotonic() - began
        finally:
            server.terminate()
    recorded = {run["trace_id"] for run in skillway("runs", "--limit", "1000000000")["runs"] if run["ended"]}
    calls = sum(map(len, tally.latencies.values()))
    return {
        "calls": calls,
        "calls_per_second": round(calls / elapsed),
        "failed": tally.failures.total(),
        "lost": len(tally.trace_ids - recorded),
        "edits": tally.edits,
        "revisions_served": len(tally.revisions),
        "latency_ms": {kind: percentiles(latencies) for kind, latencies in sorted(tally.latencies.items())},
        "memory_mb": tally.memory_mb,
        "failures": dict(tally.failures.most_common(10)),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--skills", type=int, default=1000)
    parser.add_argument("--keywords-only", action="store_true", help="route without the model")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        result = measure(options.binary.resolve(), Path(root), options)
    print(json.dumps(result, indent=2))
    return 1 if result["failed"] or result["lost"] else 0


if __name__ == "__main__":
    sys.exit(main())
