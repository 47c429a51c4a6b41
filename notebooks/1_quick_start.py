# Databricks notebook source
# MAGIC %md
# MAGIC # Quick start
# MAGIC A forecast for every store and item, with the default models.
# MAGIC
# MAGIC Leave the `config` widget empty for made-up data. On Databricks, install the Shelfcast
# MAGIC wheel and set `output` to a `catalog.schema`.

# COMMAND ----------

import shelfcast
from shelfcast.demo import demo_data
from shelfcast.notebook import show, widget

path, output = widget("config", ""), widget("output", "") or None
config, history, plan = (path, None, None) if path else demo_data()
horizon = int(widget("horizon", "28"))

# COMMAND ----------

result = shelfcast.run(shelfcast.load(config, [f"horizon={horizon}"]), history, plan, output)
show(result)

# COMMAND ----------

# MAGIC %md
# MAGIC `forecasts` is the live table. `mean` adds up across series.
# MAGIC The `p` columns are quantiles.

# COMMAND ----------

show(result.forecasts.limit(10).toPandas())

# COMMAND ----------

# MAGIC %md
# MAGIC The largest series, and the totals by level.

# COMMAND ----------

largest = result.series.orderBy("forecast_mean", ascending=False).take(1)[0]
keys = [largest[key] for key in result.config.input.keys]
show(result.plot(*keys))
show(result.table("totals").groupBy("level").avg("wape", "naive_wape").toPandas())

# COMMAND ----------

# MAGIC %md
# MAGIC Why the largest series' forecast is what it is. The parts add up to `mean`.

# COMMAND ----------

parts = result.explain(*keys)
show(parts.attrs["summary"])
show(parts)
