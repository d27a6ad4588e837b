cases:
  - request: Find the outliers in the amount column of tests/sales.csv
    params: {file: tests/sales.csv, column: amount}
    output: {count: 2, skipped: 1, outliers: [{line: 5, value: 9800.75}, {line: 9, value: -40}]}
  - request: 找出tests/sales.csv中amount列的异常值
    params: {file: tests/sales.csv, column: amount}
    output: {count: 2}
  - name: a title, semicolons, decimal commas and a total
    input: {file: tests/spreadsheet.csv, column: amount}
    output: {values: 5, outliers: [{line: 7, value: 9800.75}]}
  - {name: two readings, input: {file: tests/ambiguous.csv, column: weight}, error: AMBIGUOUS_NUMBER}
  - name: the decimal mark settles it
    input: {file: tests/ambiguous.csv, column: weight, decimal: decimal-comma}
    output: {outliers: [{line: 6, value: 7}]}
  - {name: no such column, input: {file: tests/sales.csv, column: profit}, error: COLUMN_NOT_FOUND}
  - {name: a column of text, input: {file: tests/sales.csv, column: shop}, error: NOT_A_NUMBER}
  - {request: Play some jazz, triggers: false}
