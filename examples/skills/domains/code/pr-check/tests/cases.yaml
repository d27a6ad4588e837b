cases:
  - {request: Check the code, params: {}}
  - {request: Check branch feature/search against develop for merge conflicts, params: {branch: feature/search, base: develop}}
  - {request: 检查代码, params: {}}
  - {name: not a repository, input: {repository: tests}, error: NOT_A_REPOSITORY}
  - {request: Check in for my flight to Oslo, triggers: false}
