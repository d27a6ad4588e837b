"""Counts the days from one date to another."""

from collections.abc import Mapping
from datetime import date

from skill_io import SkillError, serve


def count_days(request: Mapping[str, str]) -> dict[str, int]:
    try:
        return {"days": (date.fromisoformat(request["end"]) - date.fromisoformat(request["start"])).days}
    except ValueError as error:
        raise SkillError("BAD_DATE", str(error)) from error


if __name__ == "__main__":
    serve(count_days)
