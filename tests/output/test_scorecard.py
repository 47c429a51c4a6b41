from datetime import timedelta

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import shelfcast
from shelfcast.output.export import export
from shelfcast.output.store import open_store
from support import delta, quick, sales


def test_the_scorecard_equals_a_pandas_calculation(spark, tmp_path):
    history = sales(days=70).drop(index=[62, 135])
    history.to_parquet(tmp_path / "sales.parquet")
    settings, out = quick(history=str(tmp_path / "sales.parquet"), gaps="unknown"), tmp_path / "out"
    runs = [
        shelfcast.run(settings, output=out, spark=spark, as_of=day)
        for day in ("2024-03-02", "2024-03-05")
    ]
    shelfcast.run(settings, output=out, spark=spark, as_of="2024-03-01")  # It never goes live.
    found = pd.DataFrame(shelfcast.score(settings, out, spark))
    stored = delta(out, "scorecard").query("level == 'series'").groupby("through")["rows"].max()
    assert stored.to_dict() == {"2024-03-05": 17, "2024-03-10": 69}
    export(open_store(spark, out), tmp_path / "scores.csv", "scorecard", None, None)
    assert set(pd.read_csv(tmp_path / "scores.csv")["through"]) == {"2024-03-10"}

    rows = delta(out, "archive").merge(history)
    rows = rows[rows["run_id"].isin([run.run_id for run in runs])]
    earlier = history.assign(date=history["date"] + timedelta(days=7)).rename(
        columns={"units": "naive"}
    )
    rows = rows.merge(earlier, how="left").assign(miss=lambda f: f["forecast"] - f["units"])
    rows["step"] = (pd.to_datetime(rows["date"]) - pd.to_datetime(rows["origin"])).dt.days

    def scores(own):
        compared = own.dropna(subset="naive")
        naive = (compared["naive"] - compared["units"]).abs().sum() / compared["units"].sum()
        sums = np.array([own["miss"].abs().sum(), own["miss"].sum()]) / own["units"].sum()
        return [*sums, naive, own["units"].between(own["p10"], own["p90"]).mean()]

    expected = [scores(rows), *(scores(own) for _, own in rows.groupby("step"))]
    assert_allclose(
        found.query("level == 'series'")[["wape", "bias", "naive_wape", "coverage"]], expected
    )
    stores = rows.groupby(["run_id", "store", "date"])[["miss", "units"]].sum().abs().sum()
    assert_allclose(
        found.query("level == 'store'")["wape"].iloc[0], stores["miss"] / stores["units"]
    )
    worst = rows["miss"].abs().groupby(rows["store"] + ", " + rows["item"]).sum().idxmax()
    assert found.query("level == 'worst'")["series"].iloc[0] == worst
