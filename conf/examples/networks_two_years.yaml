# Three networks compete on Kaggle's Store Item Demand Forecasting Challenge, and the best is rolled
# forward for two years. Add `--as-of 2015-12-31` to compare it with what followed.
input:
  history: store_item.parquet
  keys: [store, item]
  time: date
  target: sales
horizon: 730
metric: smape
backtest: {folds: 1}
combine: best_overall
models:
  - {name: mlp, pool_by: item}
  - {name: mlp, label: mlp_week, pool_by: item, window: 7, week_of_month: true}
  - {name: concat_lstm, pool_by: item}
