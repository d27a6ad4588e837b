"""Finds an order in the sample data."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skill_io import SkillError, serve


def look_up(request: Mapping[str, Any]) -> dict[str, object]:
    wanted = request["id"].upper()
    order = json.loads(Path("data/orders.json").read_bytes()).get(wanted)
    if order is None:
        raise SkillError("ORDER_NOT_FOUND", f"there is no order {wanted}")
    return {"id": wanted, **order}


if __name__ == "__main__":
    serve(look_up)
