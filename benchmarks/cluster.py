"""Measures a cluster on this machine: steps a second with one to three nodes, and what a run costs each service."""

import argparse
import asyncio
import collections
import itertools
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

import aiohttp
from aiohttp import web

SCRIPT = Path(__file__).resolve().parent.parent / "deploy/local-cluster"
CHAIN = 5
COUNTED_RUNS = 200
WARM_UP_S = 8.0


class Cluster:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary, self.folder = binary, folder
        self.environment = os.environ | {
            "SKILLWAY": str(binary),
            "SKILLWAY_HOME": str(folder / "client"),
            "SKILLWAY_CONFIG": str(folder / "config.toml"),
        }
        self.script("start", "0")
        self.store = (folder / "addresses").read_text().split()[1]
        self.services = (folder / "config.toml").read_text().partition("\n")[2]
        self.sql("ALTER SYSTEM SET shared_preload_libraries = 'pg_stat_statements'")
        self.script("down", "postgres")
        self.script("up", "postgres")
        self.sql("CREATE SCHEMA counting; CREATE EXTENSION pg_stat_statements SCHEMA counting")

    def output_of(self, *command: str | Path) -> str:
        return subprocess.run(command, env=self.environment, check=True, stdout=subprocess.PIPE, text=True).stdout

    def script(self, verb: str, *rest: str) -> None:
        self.output_of(SCRIPT, verb, self.folder, *rest)

    def sql(self, statement: str) -> str:
        return self.output_of("psql", self.store, "--no-psqlrc", "--tuples-only", "--no-align", "--command", statement)

    def skillway(self, *arguments: str) -> Any:
        return json.loads(self.output_of(self.binary, "--json", *arguments))

    def run_nodes(self, count: int, pool: int) -> list[str]:
        for number in (1, 2, 3):
            self.script("down", f"node{number}")
        settings = f"skills = ['skills']\nrouting.encoder = false\nlog.level = 'warn'\npools.io = {pool}\n"
        settings += "serve.max_runs = 1000\nserve.max_requests = 1000\noverrides.write.confirm = 'never'\n"
        (self.folder / "config.toml").write_text(settings + self.services)
        self.script("start", str(count))
        return re.findall(r"http://\S+", (self.folder / "addresses").read_text())

    def statements(self) -> tuple[int, int]:
        """Round trips to the store, and the transactions among them that wrote."""
        own = "query NOT LIKE '%counting.%'"
        row = self.sql(f"SELECT SUM(calls), pg_current_xact_id() FROM counting.pg_stat_statements WHERE {own}").split(
            "|"
        )
        return int(row[0]), int(row[1])

    def temporal_calls(self) -> collections.Counter[str]:
        port = (self.folder / "metrics.port").read_text().strip()
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{port}/metrics"
        ) as page:
            lines = page.read().decode().splitlines()
        calls: collections.Counter[str] = collections.Counter()
        for line in lines:
            found = re.match(r'service_requests\{.*operation="(\w+)".*service_name="frontend".*\} (\S+)', line)
            if found:
                calls[found[1]] += int(float(found[2]))
        return calls

    def cpu_seconds(self) -> dict[str, float]:
        def ticks(pid: str, with_children: bool) -> int:
            try:
                fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            except FileNotFoundError:
                return 0
            return sum(map(int, fields[11 : 15 if with_children else 13]))

        postmaster = (self.folder / "postgres/postmaster.pid").read_text().split()[0]
        backends = self.output_of("pgrep", "--parent", postmaster).split()
        used = {
            "nodes": sum(ticks(file.read_text().strip(), False) for file in self.folder.glob("node*.pid")),
            "Temporal": ticks((self.folder / "temporal.pid").read_text().strip(), False),
            "PostgreSQL": ticks(postmaster, True) + sum(ticks(pid, False) for pid in backends),
        }
        return {part: count / os.sysconf("SC_CLK_TCK") for part, count in used.items()}


class Service:
    """What every step calls. It answers after the seconds in its path."""

    def __init__(self) -> None:
        self.answered = 0

    async def answer(self, request: web.Request) -> web.Response:
        await asyncio.sleep(float(request.match_info["seconds"]))
        self.answered += 1
        return web.json_response({})

    async def start(self) -> str:
        application = web.Application()
        application.router.add_get("/{seconds}", self.answer)
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        return f"127.0.0.1:{runner.addresses[0][1]}"


def write_skills(library: Path, service: str) -> None:
    call = {
        "run": {"http": {"url": f"http://{service}/{{{{ input.seconds }}}}"}},
        "permissions": {"network": [service]},
        "timeout": "60s",
    }
    steps = [
        {"id": f"s{n}", "skill": "read", "input": "{{ input }}", "after": [f"s{n - 1}"] if n else []}
        for n in range(CHAIN)
    ]
    contracts: dict[str, object] = {"read": call | {"effect": "read"}, "write": call, "flow": {"steps": steps}}
    for name, contract in contracts.items():
        (library / name).mkdir(parents=True)
        (library / name / "SKILL.md").write_text(f"---\nname: {name}\ndescription: The {name} skill.\n---\n")
        (library / name / "skillway.yaml").write_text(json.dumps(contract))


async def call(session: aiohttp.ClientSession, node: str, skill: str, seconds: float) -> float:
    began = time.perf_counter()
    async with session.post(f"{node}/v1/skills/{skill}/run", json={"input": {"seconds": seconds}}) as reply:
        envelope = await reply.json()
    if envelope["status"] != "success":
        raise RuntimeError(envelope)
    return time.perf_counter() - began


async def throughput(
    cluster: Cluster, session: aiohttp.ClientSession, service: Service, shape: tuple[int, float], seconds: float
) -> None:
    pool, wait = shape
    alone = 0.0
    for count in (1, 2, 3):
        nodes, is_over = cluster.run_nodes(count, pool), asyncio.Event()

        async def keep_calling(node: str, delay: float, is_over: asyncio.Event = is_over) -> None:
            await asyncio.sleep(delay)
            while not is_over.is_set():
                await call(session, node, "flow", wait)

        # Half as many flows again as there are slots, begun out of step, so that a slot never waits for a caller.
        flows = count * pool * 3 // 2
        callers = asyncio.gather(*(keep_calling(nodes[n % count], CHAIN * wait * n / flows) for n in range(flows)))
        await asyncio.sleep(WARM_UP_S + CHAIN * wait)
        before, cpu = service.answered, cluster.cpu_seconds()
        await asyncio.sleep(seconds)
        steps = service.answered - before
        used = {part: round((now - cpu[part]) * 1000 / steps, 1) for part, now in cluster.cpu_seconds().items()}
        is_over.set()
        await callers
        alone = alone or steps
        print(
            f"pool {pool}, {wait} s a step, {count} node(s): {steps / seconds:.1f} steps/s, "
            f"{steps / alone / count:.0%} of linear; CPU ms a step {used}"
        )


async def costs(cluster: Cluster, session: aiohttp.ClientSession) -> None:
    nodes = itertools.cycle(cluster.run_nodes(3, 64))
    for skill in ("read", "write", "flow"):
        await asyncio.gather(*(call(session, next(nodes), skill, 0) for _ in range(30)))
        await asyncio.sleep(2)
        (statements, commits), temporal = cluster.statements(), cluster.temporal_calls()
        times = [await call(session, next(nodes), skill, 0) for _ in range(COUNTED_RUNS)]
        trips, writes = cluster.statements()
        await asyncio.sleep(2)
        calls = {name: round(n / COUNTED_RUNS, 1) for name, n in (cluster.temporal_calls() - temporal).items()}
        print(
            f"{skill}: median {statistics.median(times) * 1000:.0f} ms; {(trips - statements) / COUNTED_RUNS:.1f} "
            f"statements and {(writes - commits) / COUNTED_RUNS:.1f} commits; {sum(calls.values()):.1f} calls to "
            f"Temporal { ({name: n for name, n in calls.items() if n}) }"
        )


async def measure(cluster: Cluster, shapes: list[tuple[int, float]], seconds: float) -> None:
    service = Service()
    write_skills(cluster.folder / "skills", await service.start())
    cluster.run_nodes(0, 1)
    cluster.skillway("trust", "read", "write", "--yes")
    headers = {"Authorization": f"Bearer {cluster.skillway('keys', 'create', 'bench')['key']}"}
    async with aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0)) as session:
        await costs(cluster, session)
        for shape in shapes:
            await throughput(cluster, session, service, shape, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a skillway built with --features cluster")
    parser.add_argument("--seconds", type=float, default=15, help="how long each throughput is measured")
    parser.add_argument(
        "--shapes", nargs="*", default=["16:1", "64:1"], help="POOL:SECONDS, a node's slots and a step's wait"
    )
    arguments = parser.parse_args()
    shapes = [(int(pool), float(wait)) for pool, wait in (shape.split(":") for shape in arguments.shapes)]
    with tempfile.TemporaryDirectory() as folder:
        # PostgreSQL runs as another user when this runs as root.
        os.chmod(folder, 0o711)
        try:
            asyncio.run(measure(Cluster(arguments.binary.resolve(), Path(folder)), shapes, arguments.seconds))
        finally:
            subprocess.run([SCRIPT, "stop", folder], check=True)


if __name__ == "__main__":
    main()
