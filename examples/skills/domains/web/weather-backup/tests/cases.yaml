cases:
  - {request: What is the weather in Oslo?, triggers: false}
  - {name: no city, input: {}, error: needs_input}
