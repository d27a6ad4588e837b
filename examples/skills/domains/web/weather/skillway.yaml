version: 1.0.0
triggers:
  - the current weather or temperature in a city
  - 查询某个城市现在的天气和气温
not_for:
  - climate history
examples:
  - current weather in [Paris](city)
  - how warm is it in [New York](city) right now
  - "[上海](city)今天天气怎么样"

input_schema:
  city: {type: string, required: true, maxLength: 100, description: "A city's name, such as Madrid"}
output_schema:
  type: object
  required: [current_condition]
  properties:
    current_condition: {type: array, minItems: 1, items: {type: object, required: [temp_C, windspeedKmph]}}

run:
  http:
    url: "https://wttr.in/{{ input.city }}"
    query: {format: j2}
effect: read
permissions: {network: [wttr.in]}
cache: 10m
stale_if_error: 1h
fallback_skill: weather-backup
fallback_message: No weather service can be reached just now.
failure_modes:
  http_404: No city of that name was found.
expose: [current_condition]
reply: >-
  {{ input.city }}: {{ output.current_condition[0].temp_C }} °C,
  wind {{ output.current_condition[0].windspeedKmph }} km/h.
