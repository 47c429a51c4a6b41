"""Pooled XGBoost beside mlforecast on Spark, as whole processes: trees.py FOOD_DEMAND [COPIES...]

The larger panel is ten copies of the task's stores.
"""

import runpy
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from common import peer, run, show

source = Path(sys.argv[1])
scorer = runpy.run_path(str(source.parent / "score.py"))
for copies in [int(number) for number in sys.argv[2:]] or (1, 10):
    with TemporaryDirectory() as scratch:
        task = Path(scratch)
        shutil.copy(source / "config.yaml", task)
        for name in ("history.parquet", "plan.parquet", "actuals.parquet"):
            rows = pd.read_parquet(source / name)
            stores = [rows.assign(center_id=rows["center_id"] + 1000 * i) for i in range(copies)]
            pd.concat(stores).to_parquet(task / name, index=False)
        seconds, settings = {}, ("models=xgboost", "backtest.folds=0")
        for way in ("command", "spark"):
            seconds[way] = run(task / "config.yaml", task / way, *settings, way=way)[0]["seconds"]
        seconds["mlforecast"], _ = peer("mlforecast_on_spark", task, task / "mlforecast/forecasts")
        for name in seconds:
            found = scorer["score"](task, scorer["read_forecasts"](task / name / "forecasts"))
            show(f"{name}, {copies} x", seconds=seconds[name], error=found["error"])
