"""The attributes that a series is listed with."""

import numpy as np
import pandas as pd

from shelfcast.config.input import Input
from shelfcast.data.grid import catalogue


def test_a_series_has_the_attribute_of_its_last_period_that_has_one(spark):
    random = np.random.default_rng(0)
    periods = [-1000, -10, -9, 0, 9, 10, 100_000]
    texts = ["a", "Z", "9", "", " é ", None, None]
    rows = [
        (item, int(period), random.choice(texts))
        for item in range(200)
        for period in random.choice(periods, 3, replace=False)
    ]
    frame = spark.createDataFrame(rows, "key_0 long, period int, attribute_0 string")
    given = Input(keys=("item",), time="date", target="units", attributes=("brand",))

    found = catalogue(frame, given).toPandas().set_index("key_0")["attribute_0"]

    table = pd.DataFrame(rows, columns=["item", "period", "brand"])
    expected = table.sort_values("period").groupby("item")["brand"].last()
    assert found.fillna("none").to_dict() == expected.fillna("none").to_dict()
