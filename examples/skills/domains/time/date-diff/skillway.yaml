version: 1.0.0
triggers:
  - how many days there are between two dates
  - 计算两个日期之间相差多少天
not_for:
  - converting between time zones
  - adding an event to a calendar
examples:
  - how many days from [2026-03-01](start) to [2026-04-15](end)
  - number of days between [5 May 2025](start) and [9 June 2025](end)
  - 从[2026年5月1日](start)到[2026年10月1日](end)有多少天
  - "[2025-12-24](start)和[2026-02-17](end)相隔几天"

input_schema:
  start: {type: string, format: date, required: true, description: "The date to count from, such as 2027-01-02"}
  end: {type: string, format: date, required: true, description: "The date to count to, such as 2027-03-15"}
output_schema:
  days: {type: integer, required: true, description: Negative when the end comes first}

run:
  command: [python3, scripts/date_diff.py]
reply: "{{ output.days }} {{ 'day' if output.days | abs == 1 else 'days' }}."
