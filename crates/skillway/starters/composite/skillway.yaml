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

# A step has its own `run`, or calls another skill with `skill: NAME`. Reading `steps.ID` puts it after that step.
steps:
  - id: split
    run: {command: [python3, scripts/split.py]}
    input: {text: "{{ input.text }}"}
  - id: count
    run: {command: [python3, scripts/count.py]}
    input: {items: "{{ steps.split.words }}"}
result: {words: "{{ steps.count.total }}"}
reply: "Words: {{ output.words }}."
