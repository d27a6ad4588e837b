cases:
  - request: How many days are there from 2027-01-02 to 2027-03-15?
    params: {start: 2027-01-02, end: 2027-03-15}
    output: {days: 72}
  - request: 2027年1月2日到2027年3月15日有多少天？
    params: {start: 2027-01-02, end: 2027-03-15}
    output: {days: 72}
  - {name: a leap day counts, input: {start: 2028-02-28, end: 2028-03-01}, output: {days: 2}}
  - {name: backwards, input: {start: 2027-03-15, end: 2027-01-02}, output: {days: -72}}
  - {name: no such day, input: {start: "2027-02-30", end: 2027-03-01}, error: invalid_input}
  - {request: Book a table for two tonight, triggers: false}
