cases:
  - {request: Turn last week's commits into a report, params: {days: 7}}
  - {request: Write a weekly report in Chinese for the past 10 days, params: {days: 10, language: Chinese}}
  - {request: 写一份本周的周报, params: {week: 本周}}
  - {name: not a repository, input: {repository: tests}, error: NOT_A_REPOSITORY}
  - {request: Report a stolen bicycle, triggers: false}
