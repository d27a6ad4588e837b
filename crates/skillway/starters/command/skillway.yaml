version: 0.1.0
# Up to three situations that call for the skill, and any that only look as if they do.
triggers: []
not_for: []
# Requests as people would put them. `[words](field)` marks the value of a field.
examples:
  - __WORDS__ with the text "[good morning](text)"

input_schema:
  text: {type: string, required: true, description: The text to work on}
output_schema:
  words: {type: integer, required: true, description: How many words it has}

run:
  command: [python3, scripts/main.py]
reply: "Words: {{ output.words }}."
