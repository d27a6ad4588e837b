version: 1.0.0
triggers:
  - track a parcel by its tracking code
  - 用快递单号查询包裹
not_for:
  - sending a parcel or buying postage
examples:
  - track parcel [PK20270002](code)
  - where is the package with tracking code [PK20270001](code)
  - 查一下快递单号[PK20270001](code)

input_schema:
  code: {type: string, required: true, pattern: '^[A-Za-z]{2}[0-9]{8}$', description: "The tracking code, such as PK20270001"}
output_schema:
  code: {type: string, required: true}
  state: {type: string, required: true, enum: [in transit, delivered]}
  place: {type: string, required: true, description: Where it was last scanned}
  eta: {type: string, format: date, description: When it should arrive}

run:
  command: [python3, scripts/track.py]
failure_modes:
  PARCEL_NOT_FOUND: {user_message: The carrier does not know that code yet.}
reply: "Parcel {{ output.code }}: {{ output.state }}, {{ output.place }}{{ ', due ' ~ output.eta if output.eta }}."
