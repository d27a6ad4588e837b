"""Summarises a repository's recent commits."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from git_repo import PLAIN_DIFF, git
from skill_io import serve

KIND = re.compile(r"(feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert)(\(.*?\))?!?[:：]", re.IGNORECASE)
# No field can hold a NUL, so a commit message cannot pass for another commit.
LOG = ("log", "-z", "--no-merges", "--numstat", "--encoding=UTF-8", "--format=%h%x00%aN%x00%aI%x00%s", *PLAIN_DIFF)


def analyse(request: Mapping[str, Any]) -> dict[str, object]:
    days = int(request["days"])
    if "week" in request:
        days = datetime.now().astimezone().isoweekday() + (7 if request["week"] == "上周" else 0)
    # With `--ignore-missing`, a repository that has no commit yet gives an empty log.
    log = git(request["repository"], *LOG, f"--since={days} days ago", "--ignore-missing", "HEAD", "--")
    commits: list[dict[str, str]] = []
    files: Counter[str] = Counter()
    insertions = deletions = 0
    fields = iter(log.split("\0")[:-1])
    for field in fields:
        if "\t" in field:
            added, removed, path = field.lstrip("\n").split("\t", 2)
            files[path] += 1
            if added != "-":
                insertions += int(added)
                deletions += int(removed)
        else:
            author, date, subject = next(fields), next(fields), next(fields)
            prefix = KIND.match(subject)
            kind = prefix[1].lower() if prefix else "other"
            commits.append({"hash": field, "author": author, "date": date, "kind": kind, "subject": subject[:200]})
    authors = Counter(commit["author"] for commit in commits)
    return {
        "days": days,
        "commits": len(commits),
        "insertions": insertions,
        "deletions": deletions,
        "authors": [{"name": name, "commits": count} for name, count in authors.most_common()],
        "kinds": dict(Counter(commit["kind"] for commit in commits).most_common()),
        "files": [{"path": path, "commits": count} for path, count in files.most_common(10)],
        "recent": commits[:50],
    }


if __name__ == "__main__":
    serve(analyse)
