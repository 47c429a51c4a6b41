# A row per month and a column per car part (Hyndman, Koehler, Ord and Snyder).
input:
  history: carparts_wide.csv.gz
  wide: series
  keys: [part]
  time: month
  target: units
horizon: 12
lead_time: {periods: 3, service_level: 0.9}
