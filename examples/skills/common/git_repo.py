"""Reads a git repository without letting its config run anything."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skill_io import SkillError

# A repository's config can name programs. Options on the command line outrank it.
_SETTINGS = ("core.fsmonitor=false", "core.hooksPath=/dev/null", "log.showSignature=false", "safe.directory=*")
_ENVIRONMENT = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_OPTIONAL_LOCKS": "0",
    # A partial clone would fetch what it lacks, through a transport that its config chooses.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
    "LC_ALL": "C",
}
#: For commands that compare files, which could otherwise start a diff driver.
PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-renames", "--no-color", "--submodule=short")


def git(repository: str, *arguments: str, may_say_no: bool = False) -> str:
    """The output of a git command that only reads history. With `may_say_no`, exit status 1 is an answer too."""
    settings = [part for setting in _SETTINGS for part in ("-c", setting)]
    done = subprocess.run(
        ["git", "--no-pager", "-C", repository, *settings, *arguments],
        env={"PATH": os.environ.get("PATH", os.defpath), **_ENVIRONMENT},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if done.returncode == 0 or (may_say_no and done.returncode == 1):
        return done.stdout
    if "not a git repository" in done.stderr.lower() or "cannot change to" in done.stderr:
        raise SkillError("NOT_A_REPOSITORY", f"{repository} is not the top folder of a git repository")
    raise SkillError("GIT_FAILED", done.stderr.strip())


def find_commit(repository: str, name: str) -> str | None:
    """The full hash of a branch, tag or commit."""
    arguments = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return git(repository, *arguments, may_say_no=True).strip() or None


@contextmanager
def borrowed_history(repository: str) -> Iterator[str]:
    """A scratch repository that sees the other's commits by their hashes, and has none of its config.

    A trial merge needs one: it writes objects, and it would start any merge driver that the config names.
    """
    hashing = git(repository, "rev-parse", "--show-object-format").strip()
    own = Path(git(repository, "rev-parse", "--path-format=absolute", "--git-common-dir").rstrip("\n"))
    with tempfile.TemporaryDirectory() as scratch:
        git(scratch, "init", "--quiet", "--bare", "--template=", f"--object-format={hashing}")
        Path(scratch, "objects/info/alternates").write_bytes(bytes(own / "objects"))
        if (own / "shallow").exists():
            shutil.copyfile(own / "shallow", Path(scratch, "shallow"))
        yield scratch
