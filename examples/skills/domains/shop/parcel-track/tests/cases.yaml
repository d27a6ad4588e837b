cases:
  - request: Track the parcel PK20270001
    params: {code: PK20270001}
    output: {state: in transit, eta: 2027-01-06}
  - {request: 快递单号PK20270002的包裹到哪了, params: {code: PK20270002}, output: {state: delivered}}
  - {name: no such parcel, input: {code: PK00000000}, error: PARCEL_NOT_FOUND}
  - {request: Play the next track, triggers: false}
