"""What every registered model must do. A model joins these tests by being registered."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shelfcast.combine.outcomes import FAILED, FITTED
from shelfcast.engine import folds
from shelfcast.models.neural.models import Network
from shelfcast.models.registry import MODELS
from support import attempt, panel, promoted

SMALL_NETWORK = {"epochs": 1, "width": 8, "window": 7, "batch_size": 8}
EVERY_MODEL = [
    pytest.param(name, marks=[pytest.mark.full] * (issubclass(kind, Network) and name != "mlp"))
    for name, kind in MODELS.items()
]


def build(name):
    return MODELS[name](**SMALL_NETWORK if issubclass(MODELS[name], Network) else {})


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_awkward_series_among_good_ones(name):
    arguments, _ = promoted(series=11, days=56)
    y = arguments["y"]
    y[0, :-1], y[1, :-5], y[2], y[3], y[4] = np.nan, np.nan, 7, 0, 0
    y[4, 30], y[5, 20:30], y[6] = 3, np.nan, np.linspace(55, 0, 56) ** 2 / 100
    y[7] = np.where(np.arange(56) % 3, 0, np.arange(56) % 50 + 1)
    data, model = panel(**arguments, features=True), build(name)
    predictor = folds.train(model, data, [55]).predictors[0]
    found = folds.Attempt(model, predictor, data)

    assert np.isfinite(found.values).all() and (found.values >= 0).all()
    assert (found.values[:2, 2] == 7).all() and (found.values[:2, 3] == 0).all()
    assert found.values[0, 7].max() < 150
    assert FAILED not in found.status[[0, 1, 5, 8, 9, 10]], found.reasons
    assert (found.status[8:] == FITTED).all()
    assert_array_equal(found.status != FITTED, found.reasons != "")
    # A series' forecast does not depend on which others share its bucket.
    alone = folds.Attempt(model, predictor, data.take(slice(9, 10)))
    assert_allclose(alone.values[:, 0], found.values[:, 9], rtol=1e-4)


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_a_fold_sees_nothing_after_its_cutoff(name):
    arguments, cutoff = promoted(series=3, days=56)[0], 48
    nonsense = arguments["y"].copy()
    nonsense[:, cutoff + 1 :] = [[1e7], [0], [-5]]

    def fold(y):
        data = panel(**arguments | {"y": y}, features=True)
        views = [data.until(cutoff), data]
        contender = folds.train(build(name), data, [cutoff], live=False)
        columns = folds.run_models(views[:1], {0: replace(contender, fit_seconds=0)})
        facts = {
            key: values[:, 0] for key, values in folds.describe(views).items() if values.ndim > 1
        }
        return {k: v for k, v in (columns | facts).items() if k not in ("seconds_0", "actual")}

    honest, tempted = fold(arguments["y"]), fold(nonsense)
    assert (honest["status_0"] == FITTED).all()
    for key in honest:
        assert_array_equal(honest[key], tempted[key], key)


@pytest.mark.parametrize("name", ["arima", "prophet"])
def test_constant_and_copied_regressors_are_dropped(name):
    arguments, truth = promoted(series=1)
    promo = arguments["ahead"]["known_0"]
    arguments["ahead"] |= {"known_1": 0 * promo + 3, "known_2": 2 * promo}
    found = attempt(build(name), panel(**arguments | {"known": ["promo", "same", "copy"]}))
    assert found.status[0] == FITTED
    assert np.abs(found.values[0] / truth - 1).mean() < 0.15
