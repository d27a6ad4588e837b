version: 1.0.0
triggers:
  - work out a sum, product, quotient or power of numbers
  - 计算算式的结果，加减乘除、乘方或开方
not_for:
  - converting currencies or units
  - solving equations with unknowns
examples:
  - what is [12 * (3 + 4)](expression)
  - what is [(90 - 6) / 7](expression)?
  - calculate [2^10 / 8](expression)
  - how much is [1250 - 380](expression)
  - 计算[(15 + 27) * 3](expression)
  - "[144 / 12](expression)等于多少"
# Bare arithmetic has no words to route on.
rules: [{regex: '(?i)^what(?: is|''s) [-(0-9.]+ *(?:[+*^×÷]| [-/] )[-+*/^×÷()0-9. ]+\??$'}]

input_schema:
  expression: {type: string, format: expression, required: true, maxLength: 1000, description: "Arithmetic, such as 12 * (3 + 4)"}
output_schema:
  result: {type: number, required: true, description: The nearest JSON number}
  text: {type: string, required: true, description: The result to 50 digits}

run:
  command: [python3, scripts/calculate.py]
failure_modes:
  BAD_EXPRESSION: {user_message: That is not an arithmetic expression.}
  UNDEFINED: {user_message: "That has no value, as with a division by zero."}
  OUT_OF_RANGE: {user_message: The result is too large or too small.}
reply: "{{ output.text }}"
