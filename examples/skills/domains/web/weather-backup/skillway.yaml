# Claude Code reads manual-only from the front matter, though the specification lacks the key.
# skillway-allow: spec-key
version: 1.0.0
input_schema:
  city: {type: string, required: true, description: The name of the city}
run:
  command: [python3, scripts/current.py]
effect: read
permissions: {network: [geocoding-api.open-meteo.com, api.open-meteo.com]}
timeout: 15s
failure_modes:
  UNKNOWN_CITY: No city of that name was found.
  UNREACHABLE: {retryable: true}
