"""Takes 20 skills out of clinc150, and counts how many come back as clusters in `report --requests`."""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

SUITE = Path(__file__).resolve().parents[2] / "shared/routing/clinc150"


def came_back(binary: Path, folder: Path, requests: list[str], seed: int) -> int:
    """A skill has come back when it has most of the samples of one of the twenty clusters."""
    skills = (SUITE / "skills.jsonl").read_text().splitlines()
    random.Random(seed).shuffle(skills)
    (folder / "skills.jsonl").write_text("\n".join(skills[20:]))
    (folder / "past.jsonl").write_text("\n".join(requests))
    command = [str(binary), "--json", "--skills", "skills.jsonl", "report", "--requests", "past.jsonl"]
    environment = {**os.environ, "SKILLWAY_HOME": str(folder / "state")}
    unserved = json.loads(subprocess.check_output(command, cwd=folder, env=environment))["unserved"]
    assert unserved["encoder"], "the routing model is missing"
    labels = {case["request"]: case["expect"] for case in map(json.loads, requests)}
    clusters = [[labels.get(sample) for sample in cluster["samples"]] for cluster in unserved["clusters"]]
    removed = [[json.loads(skill)["name"]] for skill in skills[:20]]
    return sum(any(samples.count(label) * 2 > len(samples) for samples in clusters) for label in removed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    binary = parser.parse_args().binary.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        for files in (["cases", "confirmed"], ["cases"]):
            requests = [line for name in files for line in (SUITE / f"{name}.jsonl").read_text().splitlines()]
            counts = [came_back(binary, Path(scratch), requests, seed) for seed in range(100, 106)]
            print(f"{' and '.join(files)}: {len(requests)} requests, {counts}, mean {statistics.mean(counts):.1f}")


if __name__ == "__main__":
    main()
