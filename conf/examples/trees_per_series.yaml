# A model of its own for every series of Kaggle's Store Item Demand Forecasting Challenge.
input:
  history: store_item.parquet
  keys: [store, item]
  time: date
  target: sales
horizon: 90
metric: smape
backtest: {folds: 0}
models:
  - holt_winters
  - {name: xgboost, scope: series, examples: 3000}
  - {name: random_forest, scope: series, examples: 3000, trees: 20, depth: 8}
