"""Finds outliers with Tukey's fences, which the outliers themselves cannot move far."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from pathlib import Path

from csv_table import read_column
from skill_io import SkillError, serve

FEWEST_VALUES = 4
MOST_LISTED = 100


def tidy(value: float) -> float:
    """Drops the noise of binary arithmetic, so that a value exactly on a fence is inside it."""
    return int(value) if value.is_integer() and abs(value) < 2**53 else float(f"{value:.15g}")


def detect(request: Mapping[str, str]) -> dict[str, object]:
    decimal = {"decimal-point": ".", "decimal-comma": ","}.get(request.get("decimal", ""))
    column = read_column(Path(request["file"]), request["column"], request.get("encoding"), decimal)
    if len(column.values) < FEWEST_VALUES:
        raise SkillError(
            "TOO_FEW_VALUES", f"{column.name!r} has {len(column.values)} numbers; it takes {FEWEST_VALUES}"
        )
    first, median, third = statistics.quantiles([value for _, value in column.values], method="inclusive")
    reach = 1.5 * (third - first)
    low, high = tidy(first - reach), tidy(third + reach)
    outliers = [(line, value) for line, value in column.values if not low <= tidy(value) <= high]
    outliers.sort(key=lambda outlier: -abs(outlier[1] - median))
    return {
        "column": column.name,
        "values": len(column.values),
        "skipped": column.skipped,
        "low": low,
        "high": high,
        "count": len(outliers),
        "outliers": [{"line": line, "value": tidy(value)} for line, value in outliers[:MOST_LISTED]],
    }


if __name__ == "__main__":
    serve(detect)
