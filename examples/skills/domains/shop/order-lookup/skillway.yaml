version: 1.0.0
triggers:
  - list the items and total price of an order
  - 查看订单里的商品和金额
not_for:
  - placing, changing or cancelling an order
examples:
  - what items are in order [A1002](id)
  - how much did order [A1003](id) cost
  - 订单[A1001](id)买了哪些商品，多少钱

input_schema:
  id: {type: string, required: true, pattern: '^[A-Za-z][0-9]{4}$', description: "The order number, such as A1001"}
output_schema:
  id: {type: string, required: true}
  state: {type: string, required: true, enum: [paid, shipped, cancelled]}
  items: {type: array, required: true, items: string}
  total: {type: string, required: true, description: With its currency}
  code: {type: string, description: "The parcel's tracking code, once it is shipped"}

run:
  command: [python3, scripts/lookup.py]
failure_modes:
  ORDER_NOT_FOUND: {user_message: There is no order with that number.}
reply: "Order {{ output.id }}: {{ output['items'] | join(', ') }}, for {{ output.total }}."
