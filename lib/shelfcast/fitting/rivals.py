"""Learning the rivals from a sample of whole shelves: a category's items in one store."""

from dataclasses import replace

import numpy as np
from pyspark.sql import functions as F

from shelfcast.backtest.cutoffs import as_of
from shelfcast.data.frames import code
from shelfcast.features.price import shelf_columns
from shelfcast.features.rivals import Rivals, find_rivals
from shelfcast.models.arrays import by_phase, centred_mean, mean_known
from shelfcast.models.base import Panel
from shelfcast.preparing.prepare import Prepared

_SAMPLE_CELLS = 5_000_000
_MOST_ITEMS = 1000
_SHARES = 10_000


def learn_rivals(prepared: Prepared, cutoff: int) -> Rivals:
    """From the sales up to `cutoff`, so that no fold of the backtest sees its own."""
    config = prepared.config
    if not (config.input.price and config.item_column):
        return Rivals()
    panel = as_of(_sample(prepared), cutoff)
    panel = panel.take((panel.y > 0).any(axis=1) & ~panel.signed)
    if len(panel) < 2:
        return Rivals()
    width = 3 * panel.task.spans.recent + 1
    prices = _swings(np.log(panel.ahead["price"][:, : panel.length]), width)
    surprises = _surprises(panel, prices, width)
    items = panel.groups[config.item_column]
    shelves = _numbered(panel, shelf_columns(config))
    category = config.input.category_column
    categories = _numbered(panel, [category] if category else [])
    found = Rivals()
    for number in np.unique(categories):
        rows = _of_the_best_sellers(np.flatnonzero(categories == number), items, panel)
        codes, item = np.unique(items[rows], return_inverse=True)
        _, shelf = np.unique(shelves[rows], return_inverse=True)
        sold, priced = np.zeros((2, len(codes), shelf.max() + 1, panel.length), np.float32)
        sold[item, shelf], priced[item, shelf] = surprises[rows], prices[rows]
        found += find_rivals(codes, sold, priced, panel.task.spans.week)
    return found


def _sample(prepared: Prepared) -> Panel:
    series = prepared.series
    size = _SAMPLE_CELLS // series.layout.end
    if series.count > size:
        share = F.pmod(code(shelf_columns(prepared.config)), F.lit(_SHARES))
        chosen = series.frame.where(share < _SHARES * size / series.count)
        series = replace(series, frame=chosen, count=chosen.count()).sample(2 * size)
    return series.collect() if series.count else prepared.series.sample(size).collect()


def _numbered(panel: Panel, columns: list[str]) -> np.ndarray:
    codes = np.column_stack(
        [np.zeros(len(panel), np.int64), *(panel.groups[name] for name in columns)]
    )
    return np.unique(codes, axis=0, return_inverse=True)[1].ravel()


def _of_the_best_sellers(rows: np.ndarray, items: np.ndarray, panel: Panel) -> np.ndarray:
    _, item = np.unique(items[rows], return_inverse=True)
    sold = np.bincount(item, np.nansum(panel.y[rows], axis=1))
    return rows[np.isin(item, np.argsort(-sold, kind="stable")[:_MOST_ITEMS])]


def _swings(values: np.ndarray, width: int) -> np.ndarray:
    return np.nan_to_num(values - centred_mean(values, width))


def _surprises(panel: Panel, prices: np.ndarray, width: int) -> np.ndarray:
    """Log sales, less their level, their week's shape, and their own price's and flags' effects."""
    y, week = panel.y.clip(0), panel.task.spans.week
    logs = np.log(y + 0.2 * mean_known(y)[:, None] + (y == 0) * 0.5 * mean_known(y)[:, None])
    shape = np.nan_to_num(mean_known(by_phase(logs, week)))
    sold = _swings(logs - shape[:, np.arange(-panel.length, 0) % week], width)
    numbers = [name for name in panel.task.known if name not in panel.task.text]
    own = [prices, *(_swings(panel.ahead[name][:, : panel.length], width) for name in numbers[:5])]
    design = np.stack(own, axis=-1) * panel.known[..., None]
    gram = design.swapaxes(1, 2) @ design + 1e-6 * np.eye(len(own))
    slopes = np.linalg.solve(gram, design.swapaxes(1, 2) @ sold[..., None])
    return sold - (design @ slopes)[..., 0]
