# Monthly turnover from the Australian Bureau of Statistics. Some series start late or end early.
input:
  history: aus_retail.csv.gz
  keys: [State, Industry]
  time: Month
  target: Turnover
  gaps: unknown
horizon: 24
metric: mase
