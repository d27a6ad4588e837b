version: 1.0.0
triggers:
  - find outliers or anomalies in a column of a CSV file
  - 找出 CSV 表格某一列中的异常值或离群点
not_for:
  - drawing charts
  - editing or converting a spreadsheet
examples:
  - find outliers in the [price](column) column of [sales.csv](file)
  - are there unusual values in column [latency](column) of [logs/requests.csv](file)
  - check [readings.csv](file) for anomalies in [temperature](column)
  - 找出[orders.csv](file)中[金额](column)列的异常值
  - 检查[data.csv](file)的[score](column)列有没有离群点

input_schema:
  file: {type: string, format: path, required: true, description: The CSV file}
  column: {type: string, required: true, minLength: 1, description: The name of the column in the header}
  decimal: {type: string, enum: [decimal-point, decimal-comma], description: "The decimal mark, where the numbers do not show it"}
  encoding: {type: string, enum: [gb18030, big5, shift_jis, cp1252, utf-16-le], description: For a file that is not UTF-8}
output_schema:
  column: {type: string, required: true, description: The name as the file has it}
  values: {type: integer, required: true, description: How many numbers were read}
  skipped: {type: integer, required: true, description: "Empty cells, totals and repeated headers"}
  low: {type: number, required: true, description: Anything below is an outlier}
  high: {type: number, required: true, description: Anything above is an outlier}
  count: {type: integer, required: true, description: How many outliers there are}
  outliers: {type: array, required: true, items: {line: integer, value: number}, description: The 100 most extreme}

run:
  command: [python3, scripts/detect.py]
timeout: 60s
reply: >-
  {{ output.count }} outlier{{ '' if output.count == 1 else 's' }} among {{ output['values'] }} values of {{ output.column }}
  {%- for outlier in output.outliers[:5] %}{{ ':' if loop.first else ',' }} {{ outlier.value }} (line {{ outlier.line }}){% endfor %}
  {{- ' and more' if output.count > 5 else '' }}.
