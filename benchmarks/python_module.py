"""The Python module: routing beside semantic-router in one process, the import, a function's call, and the command.

    pip install . 'semantic-router[fastembed]==1.1.1'
    python benchmarks/python_module.py target/release/skillway

It shares the libraries and indexes of routing.py, in --work.
"""

import argparse
import asyncio
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import skillway
from routing import HERE, Bench, english_requests, header, row
from routing_peer import open_router

T = TypeVar("T")


def in_turns(calls: Sequence[Callable[[T], object]], inputs: Sequence[T]) -> list[list[float]]:
    """Each call's milliseconds for each input. They take turns, ten inputs at a time, to share any noise."""
    times: list[list[float]] = [[] for _ in calls]
    for call in calls:
        call(inputs[0])
    for first in range(1, len(inputs), 10):
        for call, own in zip(calls, times):
            for given in inputs[first : first + 10]:
                began = time.perf_counter()
                call(given)
                own.append(1000 * (time.perf_counter() - began))
    return times


def summary(times: list[float]) -> str:
    return f"{statistics.median(times):.2f} / {statistics.quantiles(times, n=20)[-1]:.2f}"


def routing(bench: Bench, size: int, requests: list[str]) -> None:
    runtime = skillway.Runtime(bench.library(size))
    assert runtime.index()["encoder"], "there is no routing model"
    skills = runtime.list().skills
    *_, routes, vectors = bench.peer(f"skills-{size}", [*skills])
    peer = open_router(Path(routes), Path(vectors))

    def route(request: str) -> None:
        assert runtime.route(request).encoder == "used", f"the encoder was not used for {request!r}"

    ours, theirs = in_turns([route, lambda request: peer(request, limit=5)], requests)
    row(
        f"{len(skills):,}",
        summary(ours),
        summary(theirs),
        f"{statistics.median(theirs) / statistics.median(ours):.1f}×",
    )


def functions(count: int) -> None:
    with tempfile.TemporaryDirectory(dir=os.environ["SKILLWAY_HOME"]) as folder:
        library = Path(folder, "skills")
        library.mkdir()
        runtime, loop = skillway.Runtime(library, home=Path(folder, "state")), asyncio.new_event_loop()

        def double(number: int) -> int:
            """Double a number."""
            return 2 * number

        async def awaited(number: int) -> int:
            """Double a number."""
            return 2 * number

        runtime.skill(double, effect="read")
        runtime.skill(awaited, effect="read")
        runtime.skill(double, name="write")
        calls: dict[str, Callable[[int], object]] = {
            "A read": lambda n: runtime.run("double", {"number": n}).unwrap(),
            "An async read": lambda n: loop.run_until_complete(runtime.aio.run("awaited", {"number": n})).unwrap(),
            "A write, synced to disk": lambda n: runtime.run("write", {"number": n}, yes=True).unwrap(),
        }
        header("A registered function's whole run", "Median / 95th percentile, ms")
        for label, times in zip(calls, in_turns([*calls.values()], range(count))):
            row(label, summary(times))


def imports() -> None:
    header("In a new interpreter", "Median / 95th percentile, ms")
    for statement in ["import skillway", "from skillway import Runtime"]:
        program = f"import time; t = time.perf_counter(); {statement}; print(1000 * (time.perf_counter() - t))"
        row(
            f"`{statement}`",
            summary([float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(30)]),
        )


def commands(bench: Bench, script: str, size: int, requests: list[str]) -> None:
    def whole_process(program: str) -> Callable[[str], object]:
        line = [program, "--json", "--skills", str(bench.library(size)), "route", "--"]
        return lambda request: subprocess.run([*line, request], stdout=subprocess.DEVNULL, check=False)

    header(f"A whole `route` process, {size:,} skills", "Median / 95th percentile, ms")
    times = in_turns([whole_process(bench.binary), whole_process(script)], requests)
    for label, own in zip(["The binary", "The wheel's command"], times):
        row(label, summary(own))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", help="the skillway binary")
    parser.add_argument("--script", default=shutil.which("skillway"), help="the wheel's command")
    parser.add_argument("--work", type=Path, default=HERE.parent / "target/routing-benchmark")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1_000, 10_000])
    parser.add_argument("--requests", type=int, default=300, help="how many requests and calls to time")
    arguments = parser.parse_args()
    bench = Bench(arguments.binary, arguments.work.resolve())
    bench.enter()
    requests = english_requests(arguments.requests)
    header("Skills", "Skillway: median / 95th percentile, ms", "semantic-router", "Lead")
    for size in arguments.sizes:
        routing(bench, size, requests)
    functions(arguments.requests)
    imports()
    if arguments.script:
        commands(bench, arguments.script, min(1_000, max(arguments.sizes)), requests[:41])
    print(f"\nLoad average {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
