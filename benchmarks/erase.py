"""Times `erase` on a large SQLite journal, and how long it keeps another process's commits waiting.

python3 benchmarks/erase.py target/release/skillway [MEGABYTES]
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COPIES = "WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < ?)"


def main() -> None:
    megabytes = int(sys.argv[2]) if len(sys.argv) > 2 else 320
    with tempfile.TemporaryDirectory() as folder:
        state, skill = Path(folder, "state"), Path(folder, "one")
        skill.mkdir()
        (skill / "SKILL.md").write_text("---\nname: one\ndescription: Does a job.\n---\nDo it.\n")
        os.environ["SKILLWAY_HOME"] = str(state)
        command = [sys.argv[1], "--json", "--skills", str(skill)]
        run = json.loads(subprocess.check_output([*command, "run", "one"]))["trace_id"]

        database = sqlite3.connect(state / "skillway.db", timeout=600, isolation_level=None)
        (size,) = database.execute("SELECT sum(length(body)) + 1000 FROM events").fetchone()
        for table in ("events", "runs", "calls"):
            rest = ", ".join(column[1] for column in database.execute(f"PRAGMA table_info({table})").fetchall()[1:])
            rows = f"SELECT printf('%032d', n), {rest} FROM copy CROSS JOIN (SELECT * FROM {table} LIMIT 9)"
            database.execute(f"{COPIES} INSERT INTO {table} {rows}", [megabytes * 10**6 // size])
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        database.execute("PRAGMA synchronous = NORMAL")
        before = (state / "skillway.db").stat().st_size

        waits, began = [], time.monotonic()
        erase = subprocess.Popen([*command, "erase", run], stdout=subprocess.DEVNULL)
        while erase.poll() is None:
            asked = time.monotonic()
            database.execute("INSERT INTO events VALUES (hex(randomblob(16)), 0, '{}')")
            waits.append(time.monotonic() - asked)
            time.sleep(0.02)
        took, after = time.monotonic() - began, (state / "skillway.db").stat().st_size
        assert erase.returncode == 0
        assert database.execute("SELECT count(*) FROM events WHERE body = '{}'").fetchone() == (len(waits),)
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        print(f"{before / 1e6:.0f} MB, then {after / 1e6:.0f} MB; erased in {took:.1f} s")
        print(f"{len(waits)} commits; the longest waited {max(waits):.2f} s")


if __name__ == "__main__":
    main()
