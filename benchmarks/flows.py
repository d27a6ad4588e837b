"""What a step of a flow costs beside DBOS and LangGraph, eight steps at once, and what Skillway adds to a warm call.

The peers are installed into a virtual environment under `--work`. `docs/benchmarks.md` gives the method.
"""

import argparse
import http.client
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flows_server import WARM_UP, Server

HERE = Path(__file__).resolve().parent
PEERS = ("dbos==3.9.0", "langgraph==1.3.6", "langgraph-checkpoint-sqlite==3.2.0")
#: SQLite's `synchronous` setting, and the effect of a step for which Skillway uses it.
LEVELS = {"NORMAL": "read", "FULL": "write"}

Call = Callable[[str], Any]


def output(*command: str | Path | int) -> str:
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True).stdout


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def write_library(library: Path, port: int, lengths: Sequence[int]) -> None:
    contracts: dict[str, object] = {
        "nothing": {"run": {"command": ["true"]}},
        "nothing-written": {"run": {"command": ["true"]}, "effect": "write"},
        "second": {"run": {"command": ["sleep", "1"]}, "pool": "io"},
        "eight": {"steps": [{"id": f"s{at}", "skill": "second"} for at in range(8)]},
    }
    for effect in LEVELS.values():
        contracts[effect] = {
            "input": {"count": "integer(required)"},
            "output": {"count": "integer(required)"},
            "run": {"http": {"url": f"http://127.0.0.1:{port}/{{{{ input.count }}}}"}},
            "effect": effect,
            "permissions": {"network": [f"127.0.0.1:{port}"]},
        }
        for length in {WARM_UP, *lengths}:
            counts = [0, *(f"{{{{ steps.s{at}.count }}}}" for at in range(length))]
            steps = [{"id": f"s{at}", "skill": effect, "input": {"count": counts[at]}} for at in range(length)]
            contracts[f"{effect}-{length}"] = {"steps": steps, "result": {"count": counts[-1]}}
    for name, contract in contracts.items():
        (library / name).mkdir(parents=True)
        (library / name / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Part of a benchmark.\n---\n")
        (library / name / "skillway.yaml").write_text(json.dumps(contract, indent=1))


@contextmanager
def serving(binary: str, folder: Path) -> Iterator[Call]:
    """Starts `skillway serve`, and gives a function that runs a skill there and returns its data."""
    unasked = "".join(f"overrides.{name}.confirm = 'never'\n" for name in ("write", "nothing-written"))
    (folder / "config.toml").write_text(f"routing.encoder = false\n{unasked}")
    os.environ |= {"SKILLWAY_HOME": str(folder / "state"), "SKILLWAY_CONFIG": str(folder / "config.toml")}
    skillway = [binary, "--skills", str(folder / "skills")]
    output(*skillway, "--json", "trust", *LEVELS.values(), "--yes")
    key = json.loads(output(*skillway, "--json", "keys", "create", "benchmark"))["key"]
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    with subprocess.Popen([*skillway, "serve", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            connection = http.client.HTTPConnection(server.stdout.readline().split("//")[1].strip())
            last_used = time.monotonic()

            def call(name: str) -> Any:
                nonlocal last_used
                # The server closes a connection that has been idle for long.
                if time.monotonic() - last_used > 5:
                    connection.close()
                connection.request("POST", f"/v1/skills/{name}/run", b'{"input": {}}', headers)
                envelope = json.load(connection.getresponse())
                last_used = time.monotonic()
                if envelope["status"] != "success":
                    sys.exit(f"{name}: {envelope}")
                return envelope["data"]

            yield call
        finally:
            server.terminate()


def install_peers(environment: Path) -> Path:
    if not environment.exists():
        output(sys.executable, "-m", "venv", environment)
    output(environment / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *PEERS)
    return environment / "bin/python"


def skillway_chain(call: Call, effect: str, length: int) -> float:
    call(f"{effect}-{WARM_UP}")
    began = time.perf_counter()
    if call(f"{effect}-{length}") != {"count": length}:
        sys.exit("Skillway miscounted")
    return time.perf_counter() - began


def steps_table(call: Call, server: Server, python: Path, folder: Path, lengths: Sequence[int], rounds: int) -> None:
    print("| `synchronous` | Steps | Engine | Between steps, ms | Whole run, ms a step | Times Skillway's |")
    print("|---|---|---|---|---|---|")
    for level, effect in LEVELS.items():
        for length in lengths:
            samples: dict[str, list[tuple[float, float]]] = defaultdict(list)
            for _ in range(rounds):
                for engine in ("bare", "Skillway", "DBOS", "LangGraph"):
                    if engine == "Skillway":
                        whole = skillway_chain(call, effect, length)
                    else:
                        where = (folder / f"{engine}.db", server.port, length)
                        whole = float(output(python, HERE / "flows_peers.py", engine.lower(), level, *where))
                    samples[engine].append((server.seconds_a_step(length) * 1e3, whole / length * 1e3))
            medians = {engine: [statistics.median(one) for one in zip(*all_)] for engine, all_ in samples.items()}
            bare = medians.pop("bare")
            print(f"| {level} | {length} | the work alone, taken out below | {bare[0]:.3f} | {bare[1]:.3f} | |")
            ours = medians["Skillway"][1] - bare[1]
            for engine, (between, whole) in medians.items():
                figures = f"{between - bare[0]:.3f} | {whole - bare[1]:.3f} | {(whole - bare[1]) / ours:.1f}"
                print(f"| {level} | {length} | {engine} | {figures} |", flush=True)


def warm_table(call: Call, calls: int) -> None:
    program = shutil.which("true") or "/bin/true"
    rows: dict[str, Callable[[], object]] = {
        "the bare command": lambda: os.waitpid(os.posix_spawn(program, [program], {}), 0),
        "a read through `serve`": lambda: call("nothing"),
        "a write through `serve`": lambda: call("nothing-written"),
    }
    turns = [[seconds(work) * 1e3 for work in rows.values()] for _ in range(WARM_UP + calls)][WARM_UP:]
    bare = statistics.median(turn[0] for turn in turns)
    print("| A warm call of `true` | Minimum, ms | Median, ms | 99th percentile, ms | Added to the median, ms |")
    print("|---|---|---|---|---|")
    for name, times in zip(rows, zip(*turns)):
        median, tail = statistics.median(times), statistics.quantiles(times, n=100, method="inclusive")[98]
        print(f"| {name} | {min(times):.2f} | {median:.2f} | {tail:.2f} | {median - bare:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", help="the skillway command")
    parser.add_argument("--work", type=Path, default=HERE.parent / "target/flows-benchmark", help="on a real disk")
    parser.add_argument("--steps", type=int, nargs="+", default=[100, 1_000], help="the lengths of the chains")
    parser.add_argument("--rounds", type=int, default=3, help="how many times each flow runs")
    parser.add_argument("--calls", type=int, default=500, help="how many warm calls to time")
    parser.add_argument("--only", choices=["steps", "parallel", "warm"])
    arguments = parser.parse_args()
    folder = arguments.work.resolve() / "run"
    shutil.rmtree(folder, ignore_errors=True)
    server = Server()
    write_library(folder / "skills", server.port, arguments.steps)
    with serving(arguments.binary, folder) as call:
        if arguments.only in (None, "warm"):
            warm_table(call, arguments.calls)
        if arguments.only in (None, "parallel"):
            slowest = max(seconds(call, "eight") for _ in range(arguments.rounds))
            print(f"\nEight one-second steps, the slowest of {arguments.rounds} runs: {slowest:.3f} s\n")
        if arguments.only in (None, "steps"):
            python = install_peers(folder.parent / "peers")
            steps_table(call, server, python, folder, arguments.steps, arguments.rounds)


if __name__ == "__main__":
    main()
