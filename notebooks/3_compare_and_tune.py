# Databricks notebook source
# MAGIC %md
# MAGIC # Comparing and tuning models
# MAGIC Both forms of Holt-Winters meet a tuned XGBoost in one backtest, with 90% intervals.
# MAGIC
# MAGIC Leave the `config` widget empty for made-up data. On Databricks, install the Shelfcast
# MAGIC wheel and set `output` to a `catalog.schema`.

# COMMAND ----------

import plotly.express as px

import shelfcast
from shelfcast.demo import demo_data
from shelfcast.notebook import show, widget

path, output = widget("config", ""), widget("output", "") or None
config, history, plan = (path, None, None) if path else demo_data()
trials = int(widget("trials", "10"))

# COMMAND ----------

models = f"""[
    {{name: holt_winters, label: additive}},
    {{name: holt_winters, label: multiplicative, form: multiplicative}},
    {{name: xgboost, tune: {trials}}},
]"""
settings = [f"models={models}", "quantiles=[0.05, 0.95]"]
result = shelfcast.run(shelfcast.load(config, settings), history, plan, output, publish=False)
show(result)

# COMMAND ----------

# MAGIC %md
# MAGIC The multiplicative form needs positive sales, so it falls back on series with zeros.

# COMMAND ----------

metrics = result.metrics.toPandas()
show(px.bar(metrics, x="demand_class", y="error", color="model", barmode="group"))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Each model's forecast of the largest series

# COMMAND ----------

keys, time = list(result.config.input.keys), result.config.input.time
largest = result.series.orderBy("forecast_mean", ascending=False).limit(1).select(keys)
each = result.table("model_forecasts").join(largest, keys).orderBy("model", time).toPandas()
show(px.line(each, x=time, y=["p5", "forecast", "p95"], facet_col="model"))

# COMMAND ----------

# MAGIC %md
# MAGIC ## The trials
# MAGIC Tuning sees nothing that the backtest scores. The winner's `settings` paste into `models`.

# COMMAND ----------

tried = result.table("trials").toPandas()
show(px.scatter(tried, x="trial", y="error", color="winner"))
show(tried.loc[tried["winner"], "settings"].item())
