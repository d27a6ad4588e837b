"""Turns the findings of pr-check into things to do."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from skill_io import serve


def migration_task(migration: Mapping[str, str]) -> str:
    if migration["change"] == "added":
        return f"Try {migration['path']} on a copy of the database, and plan the way back."
    return f"Restore {migration['path']} and add a new migration: databases that ran it will not run it again."


def checklist(found: Mapping[str, Any]) -> dict[str, object]:
    tasks = [
        *(f"Resolve the conflict with {found['base']} in {path}." for path in found["conflicts"]),
        *(f"Remove the conflict markers from {path}." for path in found["markers"]),
        *(f"Keep {file['path']} ({file['bytes'] / 2**20:.1f} MiB) out of git." for file in found["large_files"]),
        *map(migration_task, found["migrations"]),
        *(f"Review the dependencies in {file['path']}." for file in found["dependencies"]),
    ]
    return {"checklist": tasks or [f"Allow time to review {found['lines']} changed lines."]}


if __name__ == "__main__":
    serve(checklist)
