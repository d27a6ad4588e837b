cases:
  - {request: Summarise the git commits from the last 21 days, params: {days: 21}}
  - {request: 分析一下最近5天的提交记录, params: {days: 5}}
  - {name: not a repository, input: {repository: tests}, error: NOT_A_REPOSITORY}
  - {name: no days, input: {days: 0}, error: invalid_input}
  - {request: "What will the weather be tomorrow?", triggers: false}
