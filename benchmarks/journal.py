"""Times `trace`, `runs`, `report` and calls on a journal of a million runs, made by multiplying recorded ones."""

import argparse
import json
import os
import random
import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

THINGS = ["invoice", "parcel", "ticket", "contract", "timesheet", "server", "customer", "refund", "meeting", "payslip"]
ACTIONS = ["Find", "Summarise", "Check", "Translate", "Archive"]
WISHES = ["book a flight to", "what is the weather in", "recommend a restaurant in", "play some music from"]
# Each copy of a request gets a number after this word, so that clustering has no repeats to skip.
PLACE = "Lisbon"
SCRIPT = """if grep -q 404; then echo '{"status": "error", "code": "NOT_THERE", "message": "no"}'; else echo '{}'; fi"""
CONTRACT = "version: 1.0.0\nexpected_duration: 50ms\ninput: {number: integer}\nrun: {command: [sh, main.sh]}\n"
# Each table that has rows for a run, and the column with its id.
TABLES = {"runs": "id", "events": "run_id", "calls": "run_id", "routings": "run_id"}
# Short of the 30 days after which calls would begin to prune the runs.
SPAN_MS = 28 * 24 * 3600 * 1000


@dataclass
class Home:
    binary: Path
    skills: Path
    state: Path

    def run(self, *arguments: str) -> tuple[float, Any]:
        """Milliseconds from start to exit, and the JSON that was printed."""
        command = [str(self.binary), "--json", "--skills", str(self.skills), *arguments]
        environment = {**os.environ, "SKILLWAY_HOME": str(self.state)}
        began = time.perf_counter()
        done = subprocess.run(command, env=environment, cwd=self.skills, capture_output=True, text=True, check=False)
        return (time.perf_counter() - began) * 1000, json.loads(done.stdout)


def make_library(folder: Path) -> dict[str, str]:
    skills = {
        f"{thing}-{action.lower()}": f"{action} a {thing} by its number" for thing in THINGS for action in ACTIONS
    }
    for name, description in skills.items():
        (folder / name).mkdir(parents=True)
        (folder / name / "SKILL.md").write_text(f"---\nname: {name}\ndescription: {description}\n---\n")
        (folder / name / "skillway.yaml").write_text(CONTRACT)
        (folder / name / "main.sh").write_text(SCRIPT)
    return skills


def record(home: Home, skills: dict[str, str]) -> list[str]:
    """Two hundred runs: seven in ten by name, two in words, and one that asks for what no skill does."""
    chance, ids = random.Random(1), []
    for turn in range(200):
        name = chance.choices(list(skills), [1 / rank for rank in range(1, len(skills) + 1)])[0]
        number = 404 if chance.random() < 0.05 else 7
        if turn % 10 == 0:
            arguments = ["ask", f"{chance.choice(WISHES)} {PLACE}"]
        elif turn % 10 < 3:
            arguments = ["ask", f"{skills[name]}: {number}"]
        else:
            arguments = ["run", name, "--input", json.dumps({"number": number})]
        ids.append(home.run(*arguments)[1]["trace_id"])
    return ids


def multiply(database: Path, originals: list[str], total: int) -> None:
    """Copies the runs in turn, spread evenly over four weeks, under ids that are UUIDv7s of their new times."""
    copies = total - len(originals)
    with closing(sqlite3.connect(database)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -200000")
        db.execute("CREATE TEMP TABLE originals (turn INTEGER PRIMARY KEY, id TEXT)")
        db.executemany("INSERT INTO originals VALUES (?, ?)", enumerate(originals))
        first = db.execute("SELECT MIN(started_at) / 1000 FROM runs").fetchone()[0] - SPAN_MS
        db.execute(
            """CREATE TEMP TABLE copies AS
               WITH RECURSIVE turns (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM turns WHERE n + 1 < :copies)
               SELECT n, originals.id AS original, (:first + n * :span / :copies) * 1000 AS at,
                      printf('%012x70008000', :first + n * :span / :copies) || lower(hex(randomblob(6))) AS id
               FROM turns JOIN originals ON turn = n % :originals""",
            {"copies": copies, "first": first, "span": SPAN_MS, "originals": len(originals)},
        )
        changed = dict.fromkeys(["at", "started_at", "updated_at"], "copies.at")
        changed["body"] = f"IIF(INSTR(SUBSTR(body, 1, 60), 'routed'), REPLACE(body, '{PLACE}', '{PLACE} ' || n), body)"
        for table, key in TABLES.items():
            columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            values = ", ".join({**changed, key: "copies.id"}.get(name, f"old.{name}") for name in columns)
            db.execute(f"CREATE TEMP TABLE old AS SELECT * FROM {table}")
            db.execute(f"CREATE INDEX old_by_run ON old ({key})")
            db.execute(f"INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN old ON old.{key} = original")
            db.execute("DROP TABLE old")
        db.commit()
        db.execute("PRAGMA journal_mode = WAL")
    # Otherwise the first call would wait for all of this to reach the disk.
    with database.open("rb") as file:
        os.fsync(file.fileno())


def show(label: str, times: list[float]) -> None:
    print(f"| {label} | {statistics.median(times):.1f} ms | {max(times):.1f} ms |")


def measure(full: Home, empty: Home, skills: list[str], total: int) -> None:
    with closing(sqlite3.connect(full.state / "skillway.db")) as db:
        rows = random.Random(2).sample(range(1, total + 1), 50)
        ids = [db.execute("SELECT id FROM runs WHERE rowid = ?", [row]).fetchone()[0] for row in rows]
    print("| Command | Median | Slowest |\n|---|---|---|")
    traces = [full.run("trace", run) for run in ids]
    assert all(trace["events"] for _, trace in traces)
    show("`trace`", [elapsed for elapsed, _ in traces])
    for filters in [[], ["--skill", skills[0]], ["--status", "error"], ["--caller", "nobody"]]:
        listings = [full.run("runs", *filters) for _ in range(10)]
        assert all(bool(listing["runs"]) != ("nobody" in filters) for _, listing in listings)
        show(f"`{' '.join(['runs', *filters])}`", [elapsed for elapsed, _ in listings])
    reports = [full.run("report") for _ in range(3)]
    for _, report in reports:
        assert report["unserved"]["encoder"], "the routing model is missing"
        assert report["totals"]["calls"] + report["unserved"]["requests"] >= total
    show("`report`", [elapsed for elapsed, _ in reports])
    calls = [[home.run("run", skills[0]) for home in (empty, full)] for _ in range(200)]
    assert all(envelope["status"] == "success" for pair in calls for _, envelope in pair)
    show("`run`, from an empty journal", [pair[0][0] for pair in calls])
    show("`run`, with the full one", [pair[1][0] for pair in calls])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--work", type=Path, help="where to keep the journal meanwhile; it takes about 5 GB")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.work) as scratch:
        folder = Path(scratch).resolve()
        full, empty = (Home(options.binary.resolve(), folder / "skills", folder / name) for name in ("full", "empty"))
        skills = make_library(full.skills)
        empty.run("index")
        began = time.perf_counter()
        database = full.state / "skillway.db"
        multiply(database, record(full, skills), options.runs)
        size = database.stat().st_size / 1e9
        print(f"{options.runs:,} runs, {size:.2f} GB, built in {time.perf_counter() - began:.0f} s\n")
        measure(full, empty, list(skills), options.runs)


if __name__ == "__main__":
    main()
