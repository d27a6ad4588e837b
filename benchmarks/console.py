"""Times the console's pages over a large library, and prints the result as JSON."""

import argparse
import http.cookiejar
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
import urllib.parse
import urllib.request
from pathlib import Path

REPEATS = 20


def write_library(manifest: Path, skills: int) -> None:
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghiklmnoprstu", k=7)) for _ in range(5000)]
    entries = (
        {
            "name": f"skill-{number:05}",
            "description": " ".join(["Handles", *chance.choices(words, k=30)]),
            "body": "Do.",
        }
        for number in range(skills)
    )
    manifest.write_text("".join(json.dumps(entry) + "\n" for entry in entries))


def measure(url: str, key: str, skills: int) -> dict[str, dict[str, float]]:
    cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
    browser = urllib.request.build_opener(cookies, urllib.request.ProxyHandler({}))

    def load(path: str, form: dict[str, str] | None = None) -> str:
        with browser.open(url + path, urllib.parse.urlencode(form).encode() if form else None) as response:
            return str(response.read().decode())

    token = re.findall(r'name="token" value="(\w+)"', load("/console/sign-in", {"key": key}))[0]
    last_page = f"/console?page={skills}"
    pages = {
        "library": ("/console", None),
        "search that every skill fits": ("/console?q=handles", None),
        "last skill": (re.findall(r'/console/skills/[^"]+', load(last_page))[-1], None),
        "candidates": ("/console/route", {"token": token, "request": "what handles this"}),
    }
    figures = {}
    for name, (path, form) in pages.items():
        times = []
        for _ in range(REPEATS):
            began = time.perf_counter()
            page = load(path, form)
            times.append((time.perf_counter() - began) * 1e3)
        figures[name] = {"median_ms": round(statistics.median(times), 1), "kilobytes": round(len(page) / 1e3, 1)}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--skills", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder, "skills.jsonl")
        write_library(manifest, arguments.skills)
        state = Path(folder, "state")
        state.mkdir()
        (state / "config.toml").write_text("routing.encoder = false\n")
        environment = {**os.environ, "SKILLWAY_HOME": str(state)}
        command = [str(arguments.binary.resolve()), "--skills", str(manifest)]
        key = json.loads(subprocess.check_output([*command, "--json", "keys", "create", "me"], env=environment))["key"]
        serve = [*command, "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(serve, env=environment, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                print(json.dumps(measure(server.stdout.readline().split()[-1], key, arguments.skills), indent=2))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
