# From the invoice lines of UCI Online Retail (Daqing Chen) to daily revenue.
# Add `--as-of 2011-10-31` to forecast November.
input:
  history: online_retail.csv.gz
  derive: {revenue: Quantity * UnitPrice}
  filter: InvoiceDate < '2011-12-09'  # The last day is partial.
  time: InvoiceDate
  target: revenue
  gaps: unknown  # The shop is closed on Saturdays.
frequency: day
horizon: 30
metric: mae
features:
  holidays: {country: GB, region: ENG}
models:
  - xgboost
  - {name: random_forest, strategy: recursive, lags: 2, transforms: [log1p, difference]}
  - prophet
combine: best_overall
