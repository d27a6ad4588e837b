version: 1.0.0
triggers:
  - where an order is, whether it has shipped and when it arrives
  - 查询订单状态，发货了没有，什么时候到
not_for:
  - placing, changing or cancelling an order
examples:
  - where is my order [A1004](order_id)
  - has order [A1002](order_id) shipped yet
  - 我的订单[A1001](order_id)到哪了

input_schema:
  order_id: {type: string, required: true, pattern: '^[A-Za-z][0-9]{4}$', description: "The order number, such as A1001"}
output_schema:
  state: {type: string, required: true, enum: [paid, shipped, in transit, delivered, cancelled]}
  place: {type: string, description: Where the parcel was last scanned}
  eta: {type: string, format: date, description: When it should arrive}

steps:
  - {id: order, skill: order-lookup, input: {id: "{{ input.order_id }}"}}
  - id: parcel
    skill: parcel-track
    when: "steps.order.state == 'shipped'"
    input: {code: "{{ steps.order.code }}"}
    on_error: continue
result:
  state: "{{ steps.parcel.state | default(steps.order.state) }}"
  place: "{{ steps.parcel.place }}"
  eta: "{{ steps.parcel.eta }}"
reply: >-
  Order {{ steps.order.id }} is {{ output.state }}
  {{- ' (' ~ output.place ~ ')' if output.place }}{{ ', due ' ~ output.eta if output.eta }}.
  {{- ' The carrier has no news of it.' if steps.parcel.error }}
