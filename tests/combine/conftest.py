import numpy as np
import pytest

from shelfcast.combine.fold import Facts, Fold, ModelForecast

CUTOFFS = 70, 80, 90, 100


@pytest.fixture
def folds():
    """Three folds and the live one, from arrays (fold, series, step)."""

    def folds(actual, *means, spread=1.0, whole=False):
        actual, spread, *means = np.broadcast_arrays(actual, spread, *means)
        ones, made = np.ones(actual.shape[1]), []
        for i, cutoff in enumerate(CUTOFFS):
            blind = np.zeros(actual[i].shape, bool)
            forecasts = [
                ModelForecast(m[i], m[i], spread[i], 0 * ones.astype(int), blind) for m in means
            ]
            facts = Facts(
                actual=actual[i] * (1 if cutoff < 100 else np.nan),
                naive=means[0][i],
                mase_scale=ones,
                rmsse_scale=ones,
                demand_class=0 * ones.astype(int),
                level=means[0][i].mean(axis=1),
                noise=ones,
                signed=ones < 0,
                whole=(ones > 0) & whole,
            )
            made.append(Fold(cutoff, forecasts, facts))
        return made

    return folds
