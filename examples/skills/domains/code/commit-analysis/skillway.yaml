version: 1.0.0
triggers:
  - summarise recent git commits and who made them
  - 分析 git 仓库最近的提交记录
not_for:
  - making, reverting or pushing a commit
  - writing a commit message
examples:
  - analyse the commits of the last [14](days) days
  - who committed most in [./backend](repository) over the past [30](days) days
  - what changed in this repository recently
  - 统计最近[10](days)天的代码提交
  - 看看仓库[./server](repository)最近有哪些提交

input_schema:
  repository: {type: string, format: path, default: ., description: The top folder of a git repository}
  days: {type: integer, minimum: 1, maximum: 10000, default: 7, description: How many days to look back}
  week: {type: string, enum: [this week, 本周, 这周, 上周], description: Look back to the Monday of that week}
output_schema:
  days: {type: integer, required: true, description: How many days were covered}
  commits: {type: integer, required: true, description: "How many commits, without merges"}
  insertions: {type: integer, required: true, description: Lines added}
  deletions: {type: integer, required: true, description: Lines removed}
  authors: {type: array, required: true, items: {name: string, commits: integer}, description: Most active first}
  kinds: {type: object, required: true, description: How many commits of each kind}
  files: {type: array, required: true, items: {path: string, commits: integer}, description: The 10 most often changed}
  recent:
    type: array
    required: true
    items: {hash: string, author: string, date: string, kind: string, subject: string}
    description: The newest 50

run:
  command: [python3, scripts/analyse.py]
dependencies: [git]
timeout: 60s
failure_modes:
  NOT_A_REPOSITORY: {user_message: That folder is not a git repository.}
reply: >-
  {{ output.commits }} commit{{ '' if output.commits == 1 else 's' }}
  by {{ output.authors | length }} author{{ '' if output.authors | length == 1 else 's' }}
  in the last {{ output.days }} day{{ '' if output.days == 1 else 's' }}
  (+{{ output.insertions }}, -{{ output.deletions }} lines).
