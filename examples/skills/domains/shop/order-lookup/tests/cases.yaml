cases:
  - request: "Which items does order A1001 contain, and what is the total price?"
    params: {id: A1001}
    output: {state: shipped, total: 42.50 EUR, code: PK20270001}
  - {name: lower case, input: {id: a1002}, output: {id: A1002, state: paid}}
  - {name: no such order, input: {id: Z9999}, error: ORDER_NOT_FOUND}
  - {request: Sort these names in alphabetical order, triggers: false}
