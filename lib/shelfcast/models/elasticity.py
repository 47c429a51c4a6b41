"""Log demand as a smoothed level plus the effects of prices and promotions.

The effects are fitted for all series together, then adjusted for each group and for each series by
ridge regression, so an item that was seldom promoted responds as its kind does.
"""

from dataclasses import dataclass

import numpy as np

from shelfcast.config import Config
from shelfcast.errors import InputError
from shelfcast.models.arrays import centred_mean, mean_known, sum_by
from shelfcast.models.base import Forecast, Model, Panel, Predictor, shorter_than
from shelfcast.models.smoothing import smooth

# How many ordinary periods' worth of evidence it takes to move halfway from the layer above.
_GROUP_PENALTY, _SERIES_PENALTY = 1500, 500


class Elasticity(Model):
    """A level for each series, times price and promotion effects shared with similar series."""

    uses_ahead = uses_relative_prices = True

    def check(self, config: Config) -> None:
        if not config.input.ahead_columns:
            raise InputError("The elasticity model needs a price or a known-ahead column.")

    def unsuited(self, panel: Panel) -> dict[str, np.ndarray]:
        return shorter_than(panel, 3) | {"negative values": panel.signed}

    def fit(self, sample: Panel) -> Predictor:
        words = {name: sample.words(name, most=8) for name in sample.task.text}
        grams = _grams(sample, _drivers(sample, words))
        size = np.sqrt(np.diagonal(grams.sum(axis=0))[:-1] / sample.counts.sum()).clip(1e-6)
        layers, effects = {}, np.zeros((len(sample), len(size)))
        for name, (vocabulary, member) in sample.layers().items():
            penalty = (_GROUP_PENALTY if name else 1) * size**2
            own = _adjustment(
                sum_by(member, grams), sum_by(member, _unexplained(grams, effects)), penalty
            )
            layers[name] = vocabulary, own
            effects += own[member]
        return FittedElasticity(layers, size, words)


@dataclass(frozen=True)
class FittedElasticity:
    layers: dict[str, tuple[np.ndarray, np.ndarray]]
    """For each group column: its values, and what each adds to the effects."""
    size: np.ndarray
    """How much each driver usually moves."""
    words: dict[str, np.ndarray]

    def predict(self, panel: Panel) -> Forecast:
        drivers, effects = _drivers(panel, self.words), np.zeros((len(panel), len(self.size)))
        for name, (vocabulary, own) in self.layers.items():
            member = panel.members(name, vocabulary)
            effects += np.where(member[:, None] >= 0, own[member], 0)
        grams = _grams(panel, drivers)
        effects += _adjustment(grams, _unexplained(grams, effects), _SERIES_PENALTY * self.size**2)
        lift = np.einsum("knt,nk->nt", drivers, effects)
        rest = np.log1p(panel.y.clip(0)) - lift[:, : panel.length]
        level = smooth(rest, [("additive", "none", "none")], 1, panel.horizon)
        assert level.spread is not None
        point = np.exp((level.mean + lift[:, panel.length :]).clip(0, 50))
        variance = np.minimum(level.spread, 1.5) ** 2
        mean = point * np.exp(variance / 2)
        squared = panel.task.wants_mean
        return Forecast(
            mean - 1, (mean if squared else point) - 1, mean * np.sqrt(np.expm1(variance))
        )


def _drivers(panel: Panel, words: dict[str, np.ndarray]) -> np.ndarray:
    """(driver, series, period), each less its series' mean. Blank counts as that mean."""
    found = []
    for name, values in panel.ahead.items():
        if name in panel.task.prices:
            found.append(np.log(values))
        elif name in panel.task.text:
            found += [values == word for word in words[name]]
        elif name in panel.task.known:
            found.append(np.nan_to_num(values))
        elif name.endswith("_now"):
            found.append(np.log1p(values.clip(-0.99)))
    drivers = np.array(found, float).reshape(len(found), len(panel), -1)
    return np.nan_to_num(drivers - mean_known(drivers[..., : panel.length])[..., None])


def _grams(panel: Panel, drivers: np.ndarray) -> np.ndarray:
    """Each series' [X y]'[X y], with the moving level taken out of both."""
    columns = np.concatenate([drivers[..., : panel.length], np.log1p(panel.y.clip(0))[None]])
    columns = np.where(panel.known, columns, np.nan)
    moves = np.nan_to_num(columns - centred_mean(columns, panel.task.spans.long))
    return moves.transpose(1, 0, 2) @ moves.transpose(1, 2, 0)


def _unexplained(grams: np.ndarray, effects: np.ndarray) -> np.ndarray:
    return grams[:, :-1, -1] - np.einsum("nij,nj->ni", grams[:, :-1, :-1], effects)


def _adjustment(grams: np.ndarray, unexplained: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    return np.linalg.solve(grams[:, :-1, :-1] + np.diag(penalty), unexplained[..., None])[..., 0]
