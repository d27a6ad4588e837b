cases:
  - request: Tell the engineering channel that the build is green
    params: {channel: engineering, content: the build is green}
  - request: /notify ops back in five minutes
    params: {channel: ops, content: back in five minutes}
  - {name: only listed channels, input: {channel: board, content: hello}, error: invalid_input}
  - {request: Book a table for two tonight, triggers: false}
