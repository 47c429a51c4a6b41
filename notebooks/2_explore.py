# Databricks notebook source
# MAGIC %md
# MAGIC # Exploring the data
# MAGIC Demand classes, what moves together, growth, and what prices do. Spark does the sums.
# MAGIC It needs dates, and two keys or more.
# MAGIC
# MAGIC Leave the `config` widget empty for made-up data.

# COMMAND ----------

import plotly.express as px
from pyspark.sql import functions as F

import shelfcast
from shelfcast.demo import demo_data
from shelfcast.notebook import show, widget

path = widget("config", "")
config, history, plan = (path, None, None) if path else demo_data()
given = shelfcast.load(config).input
store, item, sales = given.keys[0], given.keys[-1], given.target
rows = shelfcast.build_features(config, history, plan).where(F.col(sales).isNotNull())

# COMMAND ----------

# MAGIC %md
# MAGIC ## Demand classes
# MAGIC Intermittent and lumpy series sell in few periods, and need models of their own.

# COMMAND ----------

classes = shelfcast.check(config, history=history, plan=plan)["classes"]
show(px.bar(x=list(classes), y=list(classes.values()), labels={"x": "", "y": "series"}))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Correlation across stores and items
# MAGIC Where series move together, a pooled model learns their season better than each could alone.

# COMMAND ----------

for key in (store, item):
    largest = rows.groupBy(key).sum(sales).orderBy(F.desc(f"sum({sales})")).limit(20).select(key)
    sums = rows.join(largest, key).groupBy(key, given.time).agg(F.sum(sales).alias(sales))
    across = sums.toPandas().pivot(index=given.time, columns=key, values=sales)
    show(
        px.imshow(across.rename(columns=str).corr(), zmin=-1, zmax=1, color_continuous_scale="RdBu")
    )

# COMMAND ----------

# MAGIC %md
# MAGIC ## Yearly growth

# COMMAND ----------

months = rows.groupBy("year", "month").agg(F.avg(sales).alias(sales)).toPandas()
show(px.line(months.sort_values(["year", "month"]), x="month", y=sales, color="year"))
by_year = months.pivot(index="year", columns="month", values=sales)
show((by_year / by_year.shift() - 1).mean(axis=1).rename("growth on the same months"))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Prices and promotions
# MAGIC `price_promotion` is the price against the running mean of the series' own price.

# COMMAND ----------

if given.price:
    change = (F.round(F.col("price_promotion") * 20) / 20).alias("price change")
    lift = (F.sum(sales) / F.nullif(F.sum("mean_all"), F.lit(0))).alias("sales against usual")
    response = rows.groupBy(change).agg(lift).toPandas()
    show(px.scatter(response, x="price change", y="sales against usual"))
