"""Times the models that can use a GPU, on it and on the CPU, and scores them on the last horizon.

  gpu.py save CONFIG FILE       keeps a sample of the config's series
  gpu.py time FILE MODEL...     needs no Spark, so it runs on a bare GPU machine

KERAS_BACKEND chooses what the networks run on.
"""

import argparse
import json
import pickle
import time
from pathlib import Path

import numpy as np

from shelfcast.backtest.cutoffs import as_of
from shelfcast.models.registry import MODELS

_SERIES = 250


def save(config: Path, file: Path) -> None:
    from shelfcast.checking import _prepared
    from shelfcast.config.file import load
    from shelfcast.engine.features import with_staged_history
    from shelfcast.preparing.inputs import Sources
    from shelfcast.progress import Progress
    from shelfcast.session.choice import find_session

    with _prepared(find_session(), load(config), Sources(), Progress(quiet=True)) as prepared:
        series = prepared.series_for([MODELS["xgboost"]()]).sample(_SERIES)
        file.write_bytes(pickle.dumps(with_staged_history(series, prepared.stage).collect()))


def measure(file: Path, names: list[str], devices: list[str]) -> None:
    from dataclasses import replace

    whole = pickle.loads(file.read_bytes())
    past = as_of(whole, whole.length - whole.horizon - 1)
    past, actual = past.take(past.counts >= 8), whole.y[past.counts >= 8, past.length :]
    for name in names:
        for device in devices:
            panel = replace(past, task=replace(past.task, device=device))
            model, started = MODELS[name](), time.perf_counter()
            predictor = model.fit(panel)
            trained = time.perf_counter()
            misses = np.abs(predictor.predict(panel).mean - actual)
            figures = {
                "device": model.details(predictor).device,
                "train": round(trained - started, 1),
                "predict": round(time.perf_counter() - trained, 1),
                "wape": round(misses[~np.isnan(actual)].sum() / np.nansum(actual), 4),
            }
            print(name, json.dumps(figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["save", "time"])
    parser.add_argument("arguments", nargs="+")
    parser.add_argument("--devices", nargs="+", default=["gpu", "cpu"])
    given = parser.parse_args()
    first, *rest = given.arguments
    if given.step == "save":
        save(Path(first), Path(rest[0]))
    else:
        measure(Path(first), rest, given.devices)


if __name__ == "__main__":
    main()
