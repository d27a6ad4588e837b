"""Times whole `skillway hook` processes over a library of real skills, set up for Claude Code in a scratch home."""

import argparse
import gzip
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

PROMPTS = [
    "Review this pull request for security problems before we merge it",
    "Write unit tests for the payment service and mock the database",
    "The React page re-renders constantly, help me find out why",
    "Create a slide deck from the quarterly report",
    "Set up a GitHub Actions workflow that builds and pushes a Docker image",
    "This PostgreSQL query takes forty seconds, how do I make it faster?",
    "Draft a reply to the referees of my economics paper",
    "Design a REST API for orders, with pagination and versioning",
    "rename the variable foo to bar",
    "thanks, that worked",
]


def make_library(corpus: Path, folder: Path, count: int) -> None:
    with gzip.open(corpus, "rt", encoding="utf-8") as lines:
        texts = [json.loads(line)["text"] for line in lines]
    for number, text in enumerate(random.Random(1).sample(texts, count)):
        skill = folder / f"skill-{number}"
        skill.mkdir(parents=True)
        (skill / "SKILL.md").write_bytes(text.encode())


def hook(binary: Path, environment: dict[str, str], project: Path, prompt: str) -> tuple[float, str]:
    """Milliseconds from start to exit, and the text added to the prompt."""
    event = {
        "hook_event_name": "UserPromptSubmit",
        "session_id": "s",
        "cwd": str(project),
        "prompt": prompt,
    }
    command = [str(binary), "hook", "--mcp"]
    began = time.perf_counter()
    done = subprocess.run(
        command,
        input=json.dumps(event),
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )
    elapsed = (time.perf_counter() - began) * 1000
    if done.stderr:
        raise SystemExit(f"the hook gave up: {done.stderr}")
    return elapsed, json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"] if done.stdout else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--corpus", type=Path, default=Path("../shared/wild/skills.jsonl.gz"))
    parser.add_argument("--skills", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--hints", type=Path, help="also write the hints here, as a JSON list")
    options = parser.parse_args()
    binary = options.binary.resolve()

    with tempfile.TemporaryDirectory() as scratch:
        home, project = Path(scratch, "home"), Path(scratch, "project")
        project.mkdir()
        make_library(options.corpus, home / ".claude/skills", options.skills)
        environment = {
            "HOME": str(home),
            "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")),
        }

        def skillway(*arguments: str) -> str:
            command = [str(binary), "--json", *arguments]
            return subprocess.check_output(command, env=environment, cwd=project, text=True)

        began = time.perf_counter()
        report = json.loads(skillway("setup", "claude", "--yes"))
        print(f"setup: {time.perf_counter() - began:.1f} s; {report['hidden_skills']} skills unlisted")
        if json.loads(skillway("route", PROMPTS[0]))["encoder"] != "used":
            raise SystemExit("the routing model is missing, so the times would be those of keywords alone")

        hints = [hook(binary, environment, project, prompt)[1] for prompt in PROMPTS]
        times = sorted(hook(binary, environment, project, prompt)[0] for prompt in PROMPTS * options.rounds)

    print(
        f"{options.skills} skills, {len(times)} processes: median {statistics.median(times):.1f} ms",
        end=", ",
    )
    print(f"95th percentile {times[len(times) * 95 // 100]:.1f} ms, slowest {times[-1]:.1f} ms")
    print(
        f"{sum(map(bool, hints))} of {len(hints)} prompts got a hint; the longest has {max(map(len, hints))} characters"
    )
    if options.hints:
        options.hints.write_text(json.dumps(hints), encoding="utf-8")


if __name__ == "__main__":
    main()
