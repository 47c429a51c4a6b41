"""With slips put at random into clean sales, a run stops and says why, or is as good as clean."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import shelfcast
from support import quick, sales


def some_day(rows, random):
    return rows["date"].max() - timedelta(int(random.choice([0, 1, random.integers(60)])))


def some_row(rows, random):
    return random.choice(rows.index[rows["date"] == some_day(rows, random)])


def absurd_cell(rows, random):
    row = some_row(rows, random)
    rows.loc[row, "units"] = random.choice([9999, 5011321456783, rows.loc[row, "units"] * 1000])
    return rows


def date_ahead(rows, random):
    row = some_row(rows, random)
    rows.loc[row, "date"] = rows["date"].max() + timedelta(int(random.integers(30, 366)))
    return rows


def respelling(rows, random):
    late = (rows["store"] == "s1") & (rows["date"] >= some_day(rows, random))
    return rows.assign(store=rows["store"].mask(late, random.choice(["S1", "s 1"])))


def silent_store(rows, random):
    silent = (rows["store"] == "s2") & (rows["date"] == rows["date"].max())
    return rows.assign(units=rows["units"].mask(silent, 0))


def total_rows(rows, random):
    kept, summed = random.permutation(["store", "item"])
    totals = rows.groupby([kept, "date"], as_index=False)["units"].sum()
    return pd.concat([rows, totals.assign(**{summed: "Yhteensä"})], ignore_index=True)


def sent_again(rows, random):
    parts = [rows, rows[rows["date"] >= some_day(rows, random)], rows[rows["store"] == "s0"]]
    return pd.concat([rows, parts[random.integers(3)]], ignore_index=True)


# In the order in which they happen to a file, each with the words that would name it.
SLIPS = {
    silent_store: "all zeros",
    total_rows: "total",
    absurd_cell: "absurd",
    respelling: "respelt",
    date_ahead: "dated",
    sent_again: "twice",
}


def total(spark, history):
    result = shelfcast.run(quick(models=["ets"], totals=[]), history, spark=spark, quiet=True)
    return result.forecasts.toPandas()["mean"].sum()


@pytest.mark.sail
@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(6, 40))]
)
def test_a_run_names_the_slip_or_matches_the_clean_one(spark, seed):
    random = np.random.default_rng(seed)
    clean = sales(int(random.integers(4, 7)), int(random.integers(5, 9)), days=100, seed=seed)
    chosen = np.sort(random.choice(len(SLIPS), random.integers(1, 4), replace=False))
    slips, history = [list(SLIPS)[each] for each in chosen], clean.copy()
    for slip in slips:
        history = slip(history, random)
    try:
        found = total(spark, history)
    except shelfcast.InputError as error:
        assert any(SLIPS[slip] in str(error) for slip in slips), slips
    else:
        assert found == pytest.approx(total(spark, clean), rel=0.03), slips
