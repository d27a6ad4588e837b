"""Tries the large limits of docs/limits.md, just under and far over, with a cap on memory and time.

    python3 benchmarks/limits.py target/release/skillway [WORD]

Prints a row for each case, or for those with WORD in their name, and exits with 1 if one did not end as it should.
"""

import gzip
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20
CAP = ["timeout", "-s", "KILL", "60", "prlimit", f"--data={3072 * MIB}"]
HEAD = "---\nname: one\ndescription: Forecasts rain.\n"
CAT = "run: {command: [cat]}\n"


@dataclass
class Case:
    name: str
    arguments: list[str]
    expected: str
    """What its output must hold."""
    stdin: str = "/dev/null"


def write(path: str, text: str | bytes) -> str:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def hollow(path: str, size: int) -> str:
    os.truncate(write(path, ""), size)
    return path


def skill(library: str, contract: str = "", head: str = "", body: str = "") -> list[str]:
    write(f"{library}/one/SKILL.md", f"{HEAD}{head}---\n{body}\n")
    if contract:
        write(f"{library}/one/skillway.yaml", contract)
    return ["--skills", library]


def requests() -> Iterator[Case]:
    one = skill("echo", CAT + "input_schema: {type: object}\n")
    batch, run = [*one, "route", "--batch", "-"], [*one, "run", "one", "--input", "-"]

    def line(size: int) -> str:
        return write("line", json.dumps({"request": "rain, and wind " * (size // 15)}))

    yield Case("A request, 1 MiB", batch, "decision", line(MIB))
    yield Case("A request, 7 MiB", batch, "1 MiB", line(7 * MIB))
    yield Case("A request to plan, 1 MiB", [*one, "plan", "--batch", "-"], "steps", line(MIB))
    yield Case("A batch line, endless", batch, "8 MiB", "/dev/zero")
    yield Case("`--input`, 15 MiB of text", run, "success", write("in", json.dumps({"a": "x" * 15 * MIB})))
    for count, expected in ((1_999_000, "success"), (8_000_000, "2000000 values")):
        yield Case(f"`--input`, {count:,} numbers", run, expected, write("in", '{"a":[' + "1," * (count - 1) + "1]}"))
    yield Case("`--input`, endless", run, "16 MiB", "/dev/zero")
    yield Case("`--input`, 99 deep", run, "success", write("in", '{"a":' * 99 + "1" + "}" * 99))
    yield Case("`--input`, a million deep", run, "limit", write("in", '{"a":' * 10**6))
    yield Case("The hook's input, endless", [*one, "hook"], "", "/dev/zero")
    os.mkfifo("pipe.jsonl")
    large = hollow("large.jsonl", 8192 * MIB)
    for command in (["eval"], ["replay"], ["report", "--requests"]):
        yield Case(f"`{command[0]}`, 8 GiB", [*one, *command, large], "256 MiB")
        yield Case(f"`{command[0]}`, endless", [*one, *command, "/dev/zero"], "error")
        yield Case(f"`{command[0]}`, an idle pipe", [*one, *command, "pipe.jsonl"], "error")
    yield Case("A config, 8 GiB", [*one, "--config", large, "list"], "limit")
    yield Case("A config, endless", [*one, "--config", "/dev/zero", "list"], "error")


def skills() -> Iterator[Case]:
    yield Case("A `SKILL.md`, 1 MiB", [*skill("long", body="word " * (MIB // 5 - 20)), "list"], "Forecasts")
    hollow("huge/one/SKILL.md", 8192 * MIB)
    yield Case("A `SKILL.md`, 8 GiB", ["--skills", "huge", "list"], "1 MiB")
    for count, expected in ((200_000, "Does a job"), (2_000_000, "200000 skills")):
        entries = (json.dumps({"name": f"s{n}", "description": "Does a job. " * 20}) for n in range(count))
        manifest = write("many.jsonl", "\n".join(entries))
        yield Case(f"A JSON manifest, {count:,} skills", ["--skills", manifest, "list"], expected)
    manifest = write(
        "many.yaml", "".join(f"- {{name: s{n}, description: {'Does a job. ' * 40}}}\n" for n in range(125_000))
    )
    yield Case("A YAML manifest, 62 MiB", ["--skills", manifest, "show", "s7"], "Does a job")
    yield Case("A JSON manifest, 8 GiB", ["--skills", hollow("m.json", 8192 * MIB), "list"], "1024 MiB")
    yield Case("A YAML manifest, 8 GiB", ["--skills", hollow("m.yaml", 8192 * MIB), "list"], "64 MiB")
    yield Case("YAML, 200,000 deep", [*skill("deep", "examples: " + "[" * 200_000), "list"], "limit")
    laughs = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
    yield Case("YAML aliases, 9^30 copies", [*skill("aliases", laughs), "list"], "aliases")
    for count, expected in ((200, "decision"), (20_000, "200")):
        rules = json.dumps({"rules": [{"regex": f"rain{n} \\w+"} for n in range(count)]})
        yield Case(
            f"Rules, {count:,}",
            [*skill(f"r{count}", rules), *(["route", "rain"] if count == 200 else ["list"])],
            expected,
        )
    yield Case(
        "A regex of a billion states", [*skill("regex", "rules: [{regex: '((a{999}){999}){999}'}]"), "list"], "limit"
    )
    heavy = json.dumps({"rules": [{"regex": f"x{n}\\w{{150}}"} for n in range(200)]})
    yield Case("200 large regexes", [*skill("regexes", heavy), "list"], "limit")
    skill("loop")
    os.symlink("..", "loop/one/up")
    os.symlink("self", "loop/self")
    yield Case("Links in a loop", ["--skills", "loop", "list"], "Forecasts")
    os.makedirs("nest/" + "d/" * 900)
    yield Case("Folders, 900 deep", ["--skills", "nest", "list"], "64 deep")
    for size, expected in ((1024, "success"), (65536, "4096 MiB")):
        heavy_skill = skill(f"s{size}", CAT + "effect: write")
        hollow(f"s{size}/one/data", size * MIB)
        yield Case(f"A skill's folder, {size // 1024} GiB", [*heavy_skill, "run", "one", "--yes"], expected)


def runs() -> Iterator[Case]:
    templates = {
        "loops without end": "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "repeats a text 10^11 times": "{{ 'x' * 99999999999 }}",
        "doubles a text 60 times": "{% set a = 'x' %}" + "{% set a = a ~ a %}" * 60 + "{{ a }}",
        "prints 90 GB": "{% set a = 'x' * 9000000 %}{% for n in range(9999) %}{{ a }}{% endfor %}",
        "indents by 10^11": "{{ 'a\\nb' | indent(99999999999) }}",
    }
    for number, (name, text) in enumerate(templates.items()):
        contract = json.dumps({"run": {"command": ["echo", text]}})
        yield Case(f"A template that {name}", [*skill(f"t{number}", contract), "run", "one"], "error")
    yield Case("Output, endless", [*skill("yes", "run: {command: ['yes']}"), "run", "one"], "limit_exceeded")
    flow = "input: {all: 'integer[]'}\nsteps: [{id: a, for_each: input.all, run: {command: [echo, '{}']}, input: {}}]"
    for count, expected in ((1000, "success"), (10**6, "at most 1000")):
        given = write("in", json.dumps({"all": [1] * count}))
        yield Case(
            f"`for_each`, {count:,} items", [*skill("each", flow), "run", "one", "--input", "-"], expected, given
        )


def archives() -> Iterator[Case]:
    def install(path: str) -> list[str]:
        return ["install", path, "--to", f"{path}.installed"]

    def bomb(path: str, size: int) -> str:
        text, entry, data = (HEAD + "---\n").encode(), tarfile.TarInfo("one/SKILL.md"), tarfile.TarInfo("one/data")
        entry.size, data.size = len(text), size * MIB
        start = gzip.compress(entry.tobuf() + text.ljust(512, b"\0") + data.tobuf())
        return write(path, start + gzip.compress(bytes(MIB)) * (size + 1))

    yield Case("An archive of 250 MiB", install(bomb("under.tgz", 250)), "changes")
    yield Case("An archive of 7 GiB", install(bomb("over.tgz", 7000)), "256 MiB")
    name = tarfile.TarInfo("././@LongLink")
    name.type, name.size = tarfile.GNUTYPE_LONGNAME, 7000 * MIB
    long_name = write("name.tgz", gzip.compress(name.tobuf(tarfile.GNU_FORMAT)) + gzip.compress(b"a" * MIB) * 7000)
    yield Case("An archive with a name of 7 GiB", install(long_name), "error")
    with zipfile.ZipFile("many.zip", "w") as many:
        for number in range(200_000):
            many.writestr(f"one/{number}", "")
    yield Case("An archive of 200,000 files", install("many.zip"), "100000 files")
    os.symlink("/dev/zero", "endless.zip")
    yield Case("An archive, endless", install("endless.zip"), "error")
    os.mkfifo("pipe.zip")
    yield Case("An archive, an idle pipe", install("pipe.zip"), "error")


def attempt(binary: str, case: Case) -> bool:
    with tempfile.TemporaryDirectory(dir=".") as state, open(case.stdin) as stdin, open("out", "w+b") as out:
        write(f"{state}/config.toml", "routing.encoder = false")
        environment = {**os.environ, "SKILLWAY_HOME": state}
        # GNU time, since a child of this process would count this process's memory as its own.
        command = ["/usr/bin/time", "-f", "%M", "-o", "peak", *CAP, binary, "--json", *case.arguments]
        began = time.monotonic()
        status = subprocess.run(command, stdin=stdin, stdout=out, stderr=out, env=environment, check=False).returncode
        took, peak = time.monotonic() - began, int(Path("peak").read_text().split()[-1]) // 1024
        out.seek(0)
        output = out.read(4000).decode(errors="replace")
    is_right = status in (0, 1, 3) and case.expected in output
    verdict = "" if is_right else f" WRONG, with status {status}: {output[:300]!r}"
    print(f"| {case.name} | {took:.2f} s | {peak} MB |{verdict}", flush=True)
    return is_right


def main() -> int:
    binary, word = str(Path(sys.argv[1]).resolve()), "".join(sys.argv[2:])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        cases = (case for group in (requests, skills, runs, archives) for case in group())
        wrong = sum(not attempt(binary, case) for case in cases if word in case.name)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
