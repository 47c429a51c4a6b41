"""The `metrics` table: each bucket gives sums, which Spark adds up and the driver finishes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.combine.classes import CLASSES
from shelfcast.combine.fold import FAILED, FELL_BACK, FITTED
from shelfcast.combine.metrics import Sums, finish
from shelfcast.output.schemas import SCORES
from shelfcast.predicting.bucket import BLEND, Bucket
from shelfcast.session.arrow import to_arrow

SUMS = pa.schema(
    dict.fromkeys(("model", "demand_class", "name"), pa.string())
    | dict.fromkeys(("top", "bottom"), pa.float64())
)
_FAILURE = "failure: "
_MOST_MESSAGES = 20

type Rows = list[dict[str, Any]]


def finished(score: str, metric: str, top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return finish(metric if score in ("error", "naive_error") else score, top, bottom)


def bucket_sums(bucket: Bucket) -> pa.Table:
    classes, rows = bucket.live.facts.demand_class, []
    for label in bucket.compared:
        sums = bucket.sums[label] | _tallies(bucket, label)
        for code in np.unique(classes):
            members, where = classes == code, (label, CLASSES[code])
            for name, (top, bottom) in sums.items():
                rows.append((*where, name, top[members].sum(), bottom[members].sum()))
            for reason, times in _failures(bucket, label, members):
                rows.append((*where, _FAILURE + reason, times, 0))
    return pa.Table.from_pylist([dict(zip(SUMS.names, row, strict=True)) for row in rows], SUMS)


def _tallies(bucket: Bucket, label: str) -> dict[str, Sums]:
    ones = np.ones(len(bucket))
    if label == BLEND:  # It fails where every model does, and falls back where none fits.
        status = np.min([forecast.status for forecast in bucket.live.forecasts], axis=0)
        weight, seconds = ones, 0 * ones
    else:
        run = bucket.runs[label]
        status, seconds = run.forecasts[-1].status, run.seconds
        weight = bucket.weights[:, bucket.compared.index(label)] * (status == FITTED)
    counts = {"series": ones, "fallbacks": status == FELL_BACK, "failures": status == FAILED}
    counts |= {"weight": weight, "fit_seconds": seconds}
    return {name: (values * 1.0, ones) for name, values in counts.items()}


def _failures(bucket: Bucket, label: str, members: np.ndarray) -> Iterator[tuple[str, int]]:
    if label != BLEND:
        run = bucket.runs[label]
        yield from Counter(run.reasons[members & (run.forecasts[-1].status == FAILED)]).items()


def metric_rows(
    sums: DataFrame, labels: Sequence[str], metric: str, driver_seconds: Mapping[str, float]
) -> Rows:
    """Each model overall, then in each class."""
    added = sums.groupBy("model", "demand_class", "name").agg(
        F.sum("top").alias("top"), F.sum("bottom").alias("bottom")
    )
    totals, rows = to_arrow(added).to_pandas(), []
    for label in [*labels, BLEND]:
        own = totals[totals["model"] == label]
        if own.empty:
            continue
        overall = _row(own, label, "all", metric)
        overall["fit_seconds"] += driver_seconds.get(label, 0)
        rows.append(overall)
        by_class = dict(iter(own.groupby("demand_class")))
        rows += [_row(by_class[name], label, name, metric) for name in CLASSES if name in by_class]
    return rows


def _row(sums: pd.DataFrame, model: str, demand_class: str, metric: str) -> dict[str, Any]:
    totals = sums.groupby("name")[["top", "bottom"]].sum()
    top, bottom = totals["top"].to_dict(), totals["bottom"].to_dict()
    row: dict[str, Any] = {"model": model, "demand_class": demand_class}
    for name in SCORES:
        value = float(finished(name, metric, top[name], bottom[name]))
        row[name] = value if np.isfinite(value) else None
    row |= {name: int(top[name]) for name in ("series", "fallbacks", "failures")}
    row |= {"weight": top["weight"] / top["series"], "fit_seconds": top["fit_seconds"]}
    failures = Counter({name: int(n) for name, n in top.items() if name.startswith(_FAILURE)})
    commonest = failures.most_common(_MOST_MESSAGES)
    return row | {"failure_messages": {name.removeprefix(_FAILURE): n for name, n in commonest}}


def with_earlier_scores(rows: Rows, earlier: Rows) -> Rows:
    """For a run with no backtest of its own: its counts, with the scores of its fit."""
    scores = {}
    for row in earlier:
        scores[row["model"], row["demand_class"]] = {name: row[name] for name in SCORES}
    return [row | scores.get((row["model"], row["demand_class"]), {}) for row in rows]
