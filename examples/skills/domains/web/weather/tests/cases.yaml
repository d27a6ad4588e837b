cases:
  - {request: "What is the weather in Lisbon?", params: {city: Lisbon}}
  - {name: a city is not a path, input: {city: ".."}, error: invalid_input}
  - {request: Book a table for two tonight, triggers: false}
