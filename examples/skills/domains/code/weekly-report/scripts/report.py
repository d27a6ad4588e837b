"""Turns the analysis of a repository's commits into a Markdown report."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from skill_io import serve

PHRASES = {
    "English": {
        "title": "# Report on the last {days} days",
        "totals": "Commits: {commits}. Lines added: {insertions}. Lines removed: {deletions}.",
        "nothing": "Nothing was committed.",
        "earlier": "Earlier commits that are not listed: {count}.",
        "feat": "New",
        "fix": "Fixed",
        "other": "Other work",
        "authors": "Contributors",
        "files": "Most changed files",
    },
    "Chinese": {
        "title": "# 最近 {days} 天工作报告",
        "totals": "共 {commits} 次提交，新增 {insertions} 行，删除 {deletions} 行。",
        "nothing": "这段时间没有提交。",
        "earlier": "另有 {count} 次较早的提交未列出。",
        "feat": "新功能",
        "fix": "问题修复",
        "other": "其他工作",
        "authors": "参与人员",
        "files": "改动最多的文件",
    },
}
CHINESE = re.compile("[\u4e00-\u9fff]")
PREFIX = re.compile(r"^\w+(\(.*?\))?!?[:：]\s*")
MARKUP = re.compile(r"[\\`*\[\]<>&~]|(?<![^\W_])_|_(?![^\W_])|^[#+-]")


def as_text(text: str) -> str:
    """Keeps a commit message from becoming a link, an image or a heading."""
    return MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def item(commit: Mapping[str, str]) -> str:
    subject = PREFIX.sub("", commit["subject"]) if commit["kind"] in ("feat", "fix") else commit["subject"]
    return f"- {as_text(subject)} ({as_text(commit['author'])}, {commit['hash']})"


def report(request: Mapping[str, Any]) -> dict[str, object]:
    recent = request["recent"]
    is_chinese = 2 * sum(bool(CHINESE.search(commit["subject"])) for commit in recent) > len(recent)
    phrases = PHRASES[request.get("language", "Chinese" if is_chinese else "English")]
    sections: dict[str, list[str]] = {"feat": [], "fix": [], "other": []}
    for commit in recent:
        sections.get(commit["kind"], sections["other"]).append(item(commit))
    sections["authors"] = [f"- {as_text(author['name'])}: {author['commits']}" for author in request["authors"]]
    sections["files"] = [f"- {as_text(file['path'])}: {file['commits']}" for file in request["files"][:5]]

    blocks = [phrases[key].format_map(request) for key in ("title", "totals" if recent else "nothing")]
    if request["commits"] > len(recent):
        blocks.append(phrases["earlier"].format(count=request["commits"] - len(recent)))
    blocks += [f"## {phrases[key]}\n\n" + "\n".join(lines) for key, lines in sections.items() if lines]
    return {"commits": request["commits"], "report": "\n\n".join(blocks)}


if __name__ == "__main__":
    serve(report)
