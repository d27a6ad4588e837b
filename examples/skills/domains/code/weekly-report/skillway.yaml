version: 1.0.0
triggers:
  - write a weekly report or status update from the week's commits
  - 根据本周的提交写周报，把提交整理成报告
not_for:
  - minutes of a meeting
  - sales or financial reports
examples:
  - write my weekly report
  - make a report out of this week's commits
  - draft a status report for the last [14](days) days
  - 帮我写这周的周报
  - 把最近[10](days)天的提交整理成一份工作报告
needs: [commit-analysis]
override: {commit-analysis: writes a document for people to read; commit-analysis gives the counts}

# The skill that it needs fills most of these.
# skillway-allow: too-many-parameters
input_schema:
  repository: {type: string, format: path, default: ., description: The top folder of a git repository}
  days: {type: integer, minimum: 1, maximum: 10000, default: 7, description: How many days to cover}
  week: {type: string, enum: [this week, 本周, 这周, 上周], description: Look back to the Monday of that week}
  language: {type: string, enum: [English, Chinese], description: The language to write in}
  commits: {type: integer, description: Supplied by commit-analysis}
  insertions: {type: integer, description: Supplied by commit-analysis}
  deletions: {type: integer, description: Supplied by commit-analysis}
  authors: {type: array, items: object, description: Supplied by commit-analysis}
  files: {type: array, items: object, description: Supplied by commit-analysis}
  recent: {type: array, items: object, description: Supplied by commit-analysis}
output_schema:
  commits: {type: integer, required: true, description: How many commits it covers}
  report: {type: string, required: true, description: Markdown}

run:
  command: [python3, scripts/report.py]
reply: "{{ output.report }}"
