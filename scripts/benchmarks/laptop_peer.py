"""statsforecast with no Spark, on all cores: laptop_peer.py FOLDER MODEL SEASON OFFSET HORIZON"""

import sys

import pandas as pd
import statsforecast.models
from statsforecast import StatsForecast

if __name__ == "__main__":
    folder, name, season, offset, horizon = sys.argv[1:]
    rows = pd.read_parquet(f"{folder}/sales")
    series = rows["item"] * 100 + rows["store"]
    long = pd.DataFrame(
        {"unique_id": series, "ds": pd.to_datetime(rows["date"]), "y": rows["units"] * 1.0}
    )
    model = getattr(statsforecast.models, name)(season_length=int(season))
    engine = StatsForecast([model], offset, n_jobs=-1)
    engine.forecast(df=long, h=int(horizon), level=[80]).to_parquet(f"{folder}/peer.parquet")
