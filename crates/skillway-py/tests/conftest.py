"""The tests run on the package that `assemble.py` lays out from `cargo build --workspace --all-features`."""

import json
import os
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BUILT = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug"
SITE = runpy.run_path(str(ROOT / "crates/skillway-py/assemble.py"))["assemble"](BUILT)
sys.path.insert(0, str(SITE))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has a state folder, an empty library and a workspace of its own, and routes on keywords."""
    for folder in ["state", "skills", "work"]:
        (tmp_path / folder).mkdir()
    (tmp_path / "state/config.toml").write_text("[routing]\nencoder = false\n")
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("SKILLWAY_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("PYTHONPATH", str(SITE))
    monkeypatch.delenv("SKILLWAY_CONFIG", raising=False)
    return tmp_path / "state"


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def examples():
    return ROOT / "examples/skills"


@pytest.fixture
def script():
    """The command, as the wheel has it."""
    return SITE / "bin/skillway"


@pytest.fixture
def write_skill(tmp_path):
    def write(name, contract=None, **files):
        folder = tmp_path / "skills" / name
        folder.mkdir(exist_ok=True)
        (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: The {name} skill.\n---\nDo $ARGUMENTS.\n")
        if contract:
            (folder / "skillway.yaml").write_text(json.dumps(contract))
        for stem, text in files.items():
            (folder / f"{stem}.sh").write_text(text)
        return folder

    return write


@pytest.fixture
def runtime(tmp_path):
    import skillway

    return skillway.Runtime(tmp_path / "skills")


@pytest.fixture
def command(script):
    def run(*arguments):
        done = subprocess.run([script, "--json", *arguments], capture_output=True, text=True, timeout=60, check=False)
        return json.loads(done.stdout)

    return run


@pytest.fixture
def python(tmp_path):
    """Runs a program that has a `runtime`, and gives what it printed. It must end by itself, and cleanly.

    It sees no installed package, as the wheel depends on none.
    """

    def run(program):
        opening = f"import skillway\nruntime = skillway.Runtime({str(tmp_path / 'skills')!r})\n"
        line = [sys.executable, "-S", "-W", "ignore::DeprecationWarning", "-c", opening + textwrap.dedent(program)]
        done = subprocess.run(line, capture_output=True, text=True, timeout=60, check=False)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    return run
