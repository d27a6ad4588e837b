cases:
  # Add requests that do not name the skill: those show whether its description works.
  - request: /__NAME__ with the text "one two three"
    params: {text: one two three}
    output: {words: 3}
  - {name: an empty text, input: {text: ""}, error: invalid_input}
  - {request: "Who won the 1998 football final?", triggers: false}
