cases:
  - request: "Where is order A1001?"
    params: {order_id: A1001}
    output: {state: in transit, place: Leipzig depot, eta: 2027-01-06}
  - {request: 订单A1002发货了吗, params: {order_id: A1002}, output: {state: paid}}
  - {name: the carrier has no news, input: {order_id: A1005}, output: {state: shipped}}
  - {name: no such order, input: {order_id: Z9999}, error: ORDER_NOT_FOUND}
  - {request: Order me a taxi to the station, triggers: false}
