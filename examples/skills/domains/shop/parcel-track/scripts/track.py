"""Finds a parcel in the sample data."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skill_io import SkillError, serve


def track(request: Mapping[str, Any]) -> dict[str, object]:
    wanted = request["code"].upper()
    parcel = json.loads(Path("data/parcels.json").read_bytes()).get(wanted)
    if parcel is None:
        raise SkillError("PARCEL_NOT_FOUND", f"there is no parcel {wanted}")
    return {"code": wanted, **parcel}


if __name__ == "__main__":
    serve(track)
