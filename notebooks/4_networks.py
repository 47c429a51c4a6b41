# Databricks notebook source
# MAGIC %md
# MAGIC # Networks, and a two-year rollout
# MAGIC Two networks train on the driver, on its GPU if it has one. The backtest picks one, which is
# MAGIC then fed its own output for 730 days. This needs the `neural` extra, and daily data.
# MAGIC
# MAGIC Leave the `config` widget empty for made-up data. On Databricks, install the Shelfcast
# MAGIC wheel and set `output` to a `catalog.schema`.

# COMMAND ----------

import plotly.express as px
from pyspark.sql import functions as F

import shelfcast
from shelfcast.demo import demo_data
from shelfcast.notebook import show, widget

path, output = widget("config", ""), widget("output", "") or None
config, history, plan = (path, None, None) if path else demo_data()
epochs = int(widget("epochs", "20"))

# COMMAND ----------

models = f"[{{name: mlp, epochs: {epochs}}}, {{name: concat_lstm, epochs: {epochs}}}]"
settings = [f"models={models}", "horizon=730", "backtest.folds=1", "combine=best_overall"]
result = shelfcast.run(shelfcast.load(config, settings), history, plan, output, publish=False)
show(result)
show(result.summary["devices"])

# COMMAND ----------

largest = result.series.orderBy("forecast_mean", ascending=False).take(1)[0]
show(result.plot(*(largest[key] for key in result.config.input.keys)))

# COMMAND ----------

# MAGIC %md
# MAGIC A sound rollout keeps the shape of the week and of the year in its second year too.

# COMMAND ----------

day = F.col(result.config.input.time)
for name, part in {"weekday": F.weekday(day), "month": F.month(day)}.items():
    shape = result.forecasts.groupBy(F.year(day).alias("year"), part.alias(name)).avg("mean")
    show(px.line(shape.orderBy("year", name).toPandas(), x=name, y="avg(mean)", color="year"))

# COMMAND ----------

# MAGIC %md
# MAGIC The networks are saved with the run. A later one can use them with `reuse: <run id>`.

# COMMAND ----------

show(result.run_id)
