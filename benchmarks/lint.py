"""Times `skillway lint --files-only` beside the reference validator, on the same real files."""

import argparse
import gzip
import json
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from itertools import islice
from pathlib import Path

WILD = Path(__file__).resolve().parents[2] / "shared/wild/skills.jsonl.gz"


def unpack(archive: Path, library: Path, count: int | None) -> list[Path]:
    folders = []
    with gzip.open(archive, "rt", encoding="utf-8") as lines:
        for number, line in enumerate(islice(lines, count)):
            file = json.loads(line)
            path = Path("top", file["path"])
            folder = library / str(number) / path.parent.name
            folder.mkdir(parents=True)
            (folder / path.name).write_bytes(file["text"].encode())
            folders.append(folder)
    return folders


def cpu_seconds() -> float:
    usages = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def best_of(runs: int, work: Callable[[], object]) -> tuple[float, float]:
    """The least wall time and the least CPU time."""
    times = []
    for _ in range(runs):
        wall, cpu = time.perf_counter(), cpu_seconds()
        work()
        times.append((time.perf_counter() - wall, cpu_seconds() - cpu))
    return min(wall for wall, _ in times), min(cpu for _, cpu in times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--archive", type=Path, default=WILD)
    parser.add_argument("--files", type=int, help="only the first so many")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    validate = import_module("skills_ref").validate

    with tempfile.TemporaryDirectory() as scratch:
        library, report = Path(scratch, "skills"), Path(scratch, "report.json")
        folders = unpack(options.archive, library, options.files)
        command = [options.binary.resolve(), "lint", "--files-only", "--json", "--skills", library]
        environment = {**os.environ, "SKILLWAY_HOME": str(Path(scratch, "state"))}

        def lint() -> None:
            with report.open("wb") as output:
                subprocess.run(command, stdout=output, env=environment, check=False)

        ours = best_of(options.runs, lint)
        result = json.loads(report.read_bytes())
        theirs = best_of(options.runs, lambda: [validate(folder) for folder in folders])

    print(f"{len(folders)} files; lint loaded {result['skills']} and has {len(result['findings'])} findings\n")
    print("| | Wall time | CPU time |\n|---|--:|--:|")
    for name, (wall, cpu) in (("`skillway lint --files-only`", ours), ("skills-ref, in one process", theirs)):
        print(f"| {name} | {wall:.2f} s | {cpu:.2f} s |")
    print(f"| Ratio | {theirs[0] / ours[0]:.1f} | {theirs[1] / ours[1]:.1f} |")


if __name__ == "__main__":
    main()
