# Databricks notebook source
# MAGIC %md
# MAGIC # Fit once, predict often, and order
# MAGIC A weekly fit, a nightly forecast from it, and the orders that follow.
# MAGIC
# MAGIC Leave the `config` widget empty for made-up files. They are written to `folder`, which on
# MAGIC Databricks is in a volume. A config of your own needs an `orders` section.

# COMMAND ----------

import tempfile
from pathlib import Path

import shelfcast
from shelfcast.demo import write_demo
from shelfcast.notebook import show, widget

folder = Path(widget("folder", "") or tempfile.mkdtemp(prefix="shelfcast-"))
config = widget("config", "") or write_demo(folder)
output = widget("output", "") or folder / "output"

# COMMAND ----------

# MAGIC %md
# MAGIC Once a week: backtest, train and publish. The fit is stored with the run.

# COMMAND ----------

show(shelfcast.run(config, output=output))

# COMMAND ----------

# MAGIC %md
# MAGIC Every night: the stored fit on the latest sales, with no training. It orders too.

# COMMAND ----------

tonight = shelfcast.predict(config, output=output)
show(tonight)

# COMMAND ----------

# MAGIC %md
# MAGIC The largest order, and the forecast behind it.

# COMMAND ----------

orders = tonight.table("orders").orderBy("order", ascending=False).limit(10).toPandas()
keys = orders.loc[0, list(tonight.config.input.keys)]
show(orders)
show(tonight.explain(*keys).attrs["summary"])
show(tonight.plot(*keys))

# COMMAND ----------

# MAGIC %md
# MAGIC New stock figures or terms need no new forecast. This replaces the live orders.

# COMMAND ----------

show(shelfcast.orders(shelfcast.load(config, ["orders.lead_time=5"]), output))
