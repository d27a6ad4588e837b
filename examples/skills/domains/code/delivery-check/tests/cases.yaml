cases:
  - {request: "Is the project ready to ship?", params: {}}
  - {request: 发布之前做一下交付检查, params: {}}
  - {name: not a repository, input: {repository: tests}, error: NOT_A_REPOSITORY}
  - {request: Order a pizza for delivery, triggers: false}
