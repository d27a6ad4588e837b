"""Looks at what merging a branch would bring in, and rates the risk."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from git_repo import PLAIN_DIFF, borrowed_history, find_commit, git
from skill_io import SkillError, serve

LARGE_BYTES = 1 << 20
MANY_LINES = 800
USUAL_BASES = ("origin/HEAD", "main", "master", "origin/main", "origin/master")
CHANGES = {"A": "added", "D": "removed"}
MIGRATION = re.compile(
    r"(^|/)(migrations?|db/migrate|alembic/versions)/(.*/)?(?!__init__\.)[^/]+\.(sql|py|rb|js|ts|php|cs)$",
    re.IGNORECASE,
)
LOCK_FILE = re.compile(r"(^|/)([^/]+\.lock|package-lock\.json|pnpm-lock\.yaml|go\.sum)$")
MANIFEST = re.compile(
    r"(^|/)(package\.json|Cargo\.toml|pyproject\.toml|requirements[^/]*\.(txt|in)|Pipfile|go\.mod|Gemfile"
    r"|pom\.xml|build\.gradle(\.kts)?|composer\.json)$"
)


def named_commit(repository: str, name: str) -> str:
    commit = find_commit(repository, name)
    if commit is None:
        raise SkillError("BRANCH_NOT_FOUND", f"the repository has no branch or commit named {name}")
    return commit


def usual_base(repository: str, branch: str, head: str) -> str:
    base = next((name for name in USUAL_BASES if find_commit(repository, name)), None)
    if base and git(repository, "rev-list", "-1", f"{named_commit(repository, base)}..{head}", "--"):
        return base
    return f"{branch}~1" if find_commit(repository, f"{head}~1") else branch


def fields(output: str) -> list[str]:
    return output.split("\0")[:-1]


def conflicts(history: str, base: str, head: str) -> list[str]:
    merge = ("-c", f"attr.tree={base}", "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z")
    output = fields(git(history, *merge, base, head, may_say_no=True))
    if not output:
        raise SkillError("GIT_FAILED", "git could not try the merge")
    return output[1:]


def with_markers(history: str, head: str) -> set[str]:
    search = ("grep", "-z", "-l", "-I", "--all-match", "-E", "-e", "^<{7} ", "-e", "^>{7} ", head)
    return {found.split(":", 1)[1] for found in fields(git(history, *search, may_say_no=True))}


def sizes(history: str, head: str) -> dict[str, int]:
    entries = (entry.split("\t", 1) for entry in fields(git(history, "ls-tree", "-r", "-l", "-z", head)))
    return {path: int(about.split()[3]) for about, path in entries if " blob " in about}


def changed_lines(history: str, diff: Sequence[str]) -> int:
    counts = (entry.split("\t", 2) for entry in fields(git(history, *diff, "--numstat", "-z")))
    return sum(int(more) + int(fewer) for more, fewer, path in counts if more != "-" and not LOCK_FILE.search(path))


def dependency_change(history: str, diff: Sequence[str], path: str) -> dict[str, object]:
    patch = "" if LOCK_FILE.search(path) else git(history, *diff, "-U0", "--", f":(literal){path}")
    lines = patch.partition("\n@@")[2].splitlines()[1:]

    def marked(sign: str) -> list[str]:
        return [line[1:].strip()[:200] for line in lines if line.startswith(sign) and line[1:].strip()][:20]

    return {"path": path, "added": marked("+"), "removed": marked("-")}


def rate(found: Mapping[str, Any]) -> dict[str, object]:
    def naming(what: str, paths: Sequence[str]) -> list[str]:
        more = f" and {len(paths) - 3} more" if len(paths) > 3 else ""
        return [f"{what} {', '.join(paths[:3])}{more}"] if paths else []

    migrations = found["migrations"]
    high = [
        *naming("merge conflicts in", found["conflicts"]),
        *naming("conflict markers in", found["markers"]),
        *naming("over 1 MiB:", [file["path"] for file in found["large_files"]]),
        *naming("existing migrations changed:", [file["path"] for file in migrations if file["change"] != "added"]),
    ]
    medium = [
        *naming("new migrations:", [file["path"] for file in migrations if file["change"] == "added"]),
        *naming("dependency files changed:", [file["path"] for file in found["dependencies"]]),
        *([f"{found['lines']} lines changed"] if found["lines"] > MANY_LINES else []),
    ]
    return {"risk": "high" if high else "medium" if medium else "low", "reasons": high + medium}


def check(request: Mapping[str, Any]) -> dict[str, object]:
    repository, branch = request["repository"], request["branch"]
    head = named_commit(repository, branch)
    base_name = request.get("base") or usual_base(repository, branch, head)
    base = named_commit(repository, base_name)
    with borrowed_history(repository) as history:
        fork = git(history, "merge-base", base, head, may_say_no=True).strip()
        if not fork:
            raise SkillError("NO_COMMON_HISTORY", f"{branch} and {base_name} share no commit; is the clone shallow?")
        diff = ("diff", *PLAIN_DIFF, fork, head)
        listing = fields(git(history, *diff, "--name-status", "-z"))
        changes = {listing[at + 1]: CHANGES.get(listing[at], "edited") for at in range(0, len(listing), 2)}
        size = sizes(history, head)
        manifests = [path for path in changes if MANIFEST.search(path) or LOCK_FILE.search(path)]
        found = {
            "branch": branch,
            "base": base_name,
            "commits": int(git(history, "rev-list", "--count", f"{base}..{head}")),
            "files": len(changes),
            "lines": changed_lines(history, diff),
            "conflicts": conflicts(history, base, head),
            "markers": sorted(with_markers(history, head) & changes.keys()),
            "large_files": [{"path": path, "bytes": size[path]} for path in changes if size.get(path, 0) > LARGE_BYTES],
            "migrations": [{"path": path, "change": how} for path, how in changes.items() if MIGRATION.search(path)],
            "dependencies": [dependency_change(history, diff, path) for path in manifests],
        }
    return {**found, **rate(found)}


if __name__ == "__main__":
    serve(check)
