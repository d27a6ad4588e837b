"""Routing accuracy, latency, start-up and memory, beside semantic-router with the same encoder. Linux only.

    pip install 'semantic-router[fastembed]==1.1.1'
    python benchmarks/routing.py target/release/skillway

Libraries and indexes are kept in --work, so only the first run builds them.
"""

import argparse
import gzip
import json
import math
import os
import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
SHARED = HERE.parent.parent / "shared"
SUITES = ["toole", "clinc150", "bfcl-live", "skillsbench", "acebench-zh"]
Json = dict[str, Any]


@dataclass
class Session:
    """A router that answers a line of JSON with a line of JSON."""

    process: subprocess.Popen[str]

    def route(self, request: str) -> Json:
        assert self.process.stdin and self.process.stdout
        print(json.dumps({"request": request}), file=self.process.stdin, flush=True)
        answer: Json = json.loads(self.process.stdout.readline())
        assert answer.get("encoder", "used") == "used", f"the encoder was not used: {answer}"
        return answer

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


@contextmanager
def session(command: list[str]) -> Iterator[Session]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Session(process)


@dataclass
class Bench:
    binary: str
    work: Path

    def enter(self) -> None:
        """Has both routers keep their state in the work folder."""
        self.work.mkdir(parents=True, exist_ok=True)
        os.environ.pop("SKILLWAY_CONFIG", None)
        os.environ |= {"SKILLWAY_HOME": str(self.work / "state"), "FASTEMBED_CACHE_PATH": str(self.work / "onnx")}

    def skillway(self, source: Path, *arguments: str) -> list[str]:
        return [self.binary, "--json", "--skills", str(source), *arguments]

    def peer(self, label: str, skills: list[Json]) -> list[str]:
        routes = self.work / f"{label}.json"
        utterances = {
            skill.get("id", skill["name"]): [
                f"{skill['name'].replace('-', ' ')}: {skill['description']}",
                *skill.get("examples", []),
            ]
            for skill in skills
        }
        routes.write_text(json.dumps(utterances))
        return [
            sys.executable,
            str(HERE / "routing_peer.py"),
            str(routes),
            str(self.work / f"{label}.npy"),
        ]

    def library(self, size: int) -> Path:
        """`size` skill folders: a seeded sample of the real files, which repeat once all 3,000 are used."""
        folder, done = self.work / f"skills-{size}", self.work / f"skills-{size}.done"
        if not done.exists():
            with gzip.open(SHARED / "wild/skills.jsonl.gz", "rt") as lines:
                texts = [json.loads(line)["text"] for line in lines]
            random.Random(1).shuffle(texts)
            for number in range(size):
                copy, original = divmod(number, len(texts))
                path = folder / str(copy) / f"s{original}" / "SKILL.md"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(texts[original].encode())
            done.touch()
        return folder


def read(suite: str, name: str) -> list[Json]:
    with (SHARED / "routing" / suite / f"{name}.jsonl").open() as lines:
        return [json.loads(line) for line in lines]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def quality(pairs: list[tuple[Json, Json]]) -> tuple[float, float]:
    """Hit@1 and nDCG@5, in percent."""
    hits, gains = [], []
    for case, answer in pairs:
        right = [candidate["name"] in case["expect"] for candidate in answer["candidates"][:5]]
        ideal = sum(1 / math.log2(place + 2) for place in range(min(5, len(case["expect"]))))
        hits.append(right[:1] == [True])
        gains.append(sum(hit / math.log2(place + 2) for place, hit in enumerate(right)) / ideal)
    return 100 * statistics.fmean(hits), 100 * statistics.fmean(gains)


def abstention(suite: str, pairs: list[tuple[Json, Json]]) -> list[str]:
    valid = [answer for case, answer in pairs if case["expect"]]
    invalid = [answer for case, answer in pairs if not case["expect"]]

    def share(answers: list[Json], decision: str) -> str:
        return f"{statistics.fmean(one['decision'] == decision for one in answers):.1%}" if answers else ""

    leads = [good["confidence"] - bad["confidence"] for good in valid for bad in invalid]
    auroc = f"{100 * statistics.fmean((lead > 0) + (lead == 0) / 2 for lead in leads):.1f}" if leads else ""
    return [
        suite,
        auroc,
        *(share(answers, kind) for answers in (valid, invalid) for kind in ("match", "none")),
    ]


def accuracy(bench: Bench, limit: int | None) -> None:
    header("Hit@1 / nDCG@5", "Skillway", "semantic-router")
    results: dict[str, list[tuple[float, float]]] = {}
    abstentions = []
    for suite in SUITES:
        cases = read(suite, "cases")[:limit]
        source = SHARED / "routing" / suite / "skills.jsonl"
        with session(bench.skillway(source, "route", "--batch", "-")) as ours:
            sides = [[(case, ours.route(case["request"])) for case in cases]]
        # The peer is given the English model, which cannot read Chinese.
        if not suite.endswith("-zh"):
            with session(bench.peer(suite, read(suite, "skills"))) as peer:
                sides.append([(case, peer.route(case["request"])) for case in cases if case["expect"]])
        abstentions.append(abstention(suite, sides[0]))
        groups = {"toole, one skill": [1], "toole, two": [2]} if suite == "toole" else {suite: list(range(1, 99))}
        for label, counts in groups.items():
            chosen = [[pair for pair in side if len(pair[0]["expect"]) in counts] for side in sides]
            results[label] = [quality(pairs) for pairs in chosen if pairs]
            row(label, *(f"{hit:.1f} / {gain:.1f}" for hit, gain in results[label]))

    def mean(side: int, sides: int) -> str:
        figures = [result[side] for result in results.values() if len(result) >= sides]
        return " / ".join(f"{statistics.fmean(column):.1f}" for column in zip(*figures))

    row("Mean of the English ones", mean(0, 2), mean(1, 2))
    row("Mean of all", mean(0, 1))
    header(
        "Skillway",
        "AUROC",
        "Valid: `match`",
        "Valid: `none`",
        "Out of scope: `match`",
        "Out of scope: `none`",
    )
    for cells in abstentions:
        row(*cells)


def whole_process(command: list[str], request: str, repeats: int) -> tuple[float, float]:
    """The median milliseconds from start to exit for one request, and the peak megabytes."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        with session(command) as router:
            router.route(request)
            megabytes = router.peak_megabytes()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times), megabytes


def warm(commands: list[list[str]], requests: list[str]) -> list[list[float]]:
    """Each router's milliseconds for each request. They take turns, ten requests at a time, to share any noise."""
    times: list[list[float]] = [[] for _ in commands]
    with ExitStack() as stack:
        routers = [stack.enter_context(session(command)) for command in commands]
        for router in routers:
            router.route("warm up")
        for first in range(0, len(requests), 10):
            for router, own in zip(routers, times):
                for request in requests[first : first + 10]:
                    began = time.perf_counter()
                    router.route(request)
                    own.append(1000 * (time.perf_counter() - began))
    return times


def english_requests(count: int) -> list[str]:
    english = [case["request"] for suite in SUITES[:3] for case in read(suite, "cases") if case["request"].isascii()]
    return random.Random(2).sample(sorted(set(english)), count)


def speed(bench: Bench, sizes: list[int], count: int) -> None:
    requests = english_requests(count)
    header(
        "Skills",
        "Router",
        "Warm request: median, ms",
        "95th percentile, ms",
        "Whole process, ms",
        "Peak MB",
    )
    for size in sizes:
        library = bench.library(size)
        subprocess.run(bench.skillway(library, "index"), stdout=subprocess.DEVNULL, check=True)
        skills = json.loads(subprocess.check_output(bench.skillway(library, "list")))["skills"]
        commands = [
            bench.skillway(library, "route", "--batch", "-"),
            bench.peer(f"skills-{size}", skills),
        ]
        times = warm(commands, requests if size < 50_000 else requests[: count // 10 + 2])
        for name, command, own, repeats in zip(["Skillway", "semantic-router"], commands, times, [9, 1]):
            elapsed, megabytes = whole_process(command, requests[0], repeats)
            median, tail = statistics.median(own), statistics.quantiles(own, n=20)[-1]
            row(
                f"{len(skills):,}",
                name,
                f"{median:.2f}",
                f"{tail:.2f}",
                f"{elapsed:,.0f}",
                f"{megabytes:,.0f}",
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", help="the skillway command")
    parser.add_argument("--work", type=Path, default=HERE.parent / "target/routing-benchmark")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1_000, 10_000, 100_000])
    parser.add_argument(
        "--requests",
        type=int,
        default=300,
        help="how many requests to time at each size",
    )
    parser.add_argument("--cases", type=int, help="score only this many cases of each suite")
    parser.add_argument("--only", choices=["accuracy", "speed"])
    arguments = parser.parse_args()
    bench = Bench(arguments.binary, arguments.work.resolve())
    bench.enter()
    if arguments.only != "speed":
        accuracy(bench, arguments.cases)
    if arguments.only != "accuracy":
        speed(bench, arguments.sizes, arguments.requests)
    print(f"\nLoad average {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
