"""Finds a city and its current weather at Open-Meteo, and answers in the shape that wttr.in has."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode
from urllib.request import urlopen

from skill_io import SkillError, serve


def get(url: str, **query: object) -> Any:
    try:
        with urlopen(f"{url}?{urlencode(query)}", timeout=6) as answer:
            return json.load(answer)
    except OSError as error:
        raise SkillError("UNREACHABLE", str(error)) from error


def current(request: Mapping[str, str]) -> dict[str, object]:
    places = get("https://geocoding-api.open-meteo.com/v1/search", name=request["city"], count=1).get("results")
    if not places:
        raise SkillError("UNKNOWN_CITY", f"no city is called {request['city']}")
    where = {key: places[0][key] for key in ("latitude", "longitude")}
    now = get("https://api.open-meteo.com/v1/forecast", current="temperature_2m,wind_speed_10m", **where)["current"]
    condition = {"temp_C": str(round(now["temperature_2m"])), "windspeedKmph": str(round(now["wind_speed_10m"]))}
    return {"current_condition": [condition]}


if __name__ == "__main__":
    serve(current)
