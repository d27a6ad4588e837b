cases:
  # Add requests that do not name the skill: those show whether its description works.
  - request: /__NAME__ for today
  - {request: "Who won the 1998 football final?", triggers: false}
