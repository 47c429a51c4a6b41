"""Series that are often negative need another transform, so they get trees of their own."""

from dataclasses import dataclass

import numpy as np

from shelfcast.models.base import Forecast, Panel, Predictor
from shelfcast.models.trees.training import FittedTrees


@dataclass(frozen=True)
class BySign:
    ordinary: FittedTrees
    signed: Predictor

    def predict(self, panel: Panel) -> Forecast:
        mean, point, spread = np.empty((3, len(panel), panel.horizon))
        for predictor, rows in ((self.ordinary, ~panel.signed), (self.signed, panel.signed)):
            if rows.any():
                found = predictor.predict(panel.take(rows))
                mean[rows], spread[rows] = found.mean, found.spread
                point[rows] = found.mean if found.point is None else found.point
        return Forecast(mean, point, spread)
