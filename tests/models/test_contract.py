"""What every registered model must do. A model joins these tests by being registered."""

from importlib.util import find_spec

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shelfcast.backtest.fallback import forecast_safely
from shelfcast.backtest.fitted_model import fit_model
from shelfcast.backtest.folds import Origins
from shelfcast.combine.fold import FAILED, FITTED
from shelfcast.models.neural.models import Network
from shelfcast.models.registry import MODELS
from shelfcast.output.encoding import decode, encode
from support import attempt, panel, promoted

SMALL_NETWORK = {"epochs": 1, "width": 8, "window": 7, "batch_size": 8}
EVERY_MODEL = [
    pytest.param(name, marks=[pytest.mark.full] * (issubclass(kind, Network) and name != "mlp"))
    for name, kind in MODELS.items()
    if name != "chronos" or find_spec("chronos")
]


def build(name):
    if name == "chronos":
        return MODELS[name](source="amazon/chronos-bolt-tiny")
    return MODELS[name](**SMALL_NETWORK if issubclass(MODELS[name], Network) else {})


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_awkward_series_among_good_ones(name):
    arguments, _ = promoted(series=11, days=56)
    y = arguments["y"]
    y[0, :-1], y[1, :-5], y[2], y[3], y[4] = np.nan, np.nan, 7, 0, 0
    y[4, 30], y[5, 20:30], y[6] = 3, np.nan, np.linspace(55, 0, 56) ** 2 / 100
    y[7] = np.where(np.arange(56) % 3, 0, np.arange(56) % 50 + 1)
    data, model = panel(**arguments, features=True), build(name)
    predictor = fit_model(model, data, [55]).predictors[0]
    found, reasons = forecast_safely(model, predictor, data)

    assert FAILED not in found.status[[0, 1, 5, 8, 9, 10]], reasons
    assert found.point[7].max() < 150
    # The fallback would hide a fault, so the good series are judged on the model's own forecast.
    good = [predictor.predict(data.take(slice(row, row + 1))).mean[0] for row in (8, 9, 10)]
    assert_allclose(np.mean(good, axis=1), y[8:].mean(axis=1), rtol=0.9)
    # A series' forecast does not depend on which others share its bucket.
    assert_allclose(found.mean[8:], np.clip(good, 0, None), rtol=1e-4)

    if model.pooled:
        restored = model.restore(decode(*encode(model.export(predictor))), data.task)
        assert_array_equal(forecast_safely(model, restored, data)[0].mean, found.mean)
    assert decode(*encode(model)) == model


@pytest.mark.parametrize("name", ["factors", "elasticity", "autoregression", "xgboost"])
def test_a_fit_serves_origins_long_after_its_horizon(name):
    arguments, _ = promoted(days=400)
    data = panel(**arguments, seasons=(7, 365), features=True)
    old, fresh = (build(name).fit(each).predict(data).mean for each in (data.until(299), data))
    assert np.abs(old / fresh - 1).mean() < 0.06


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_a_fold_sees_nothing_after_its_cutoff(name):
    arguments, cutoff = promoted(series=3, days=56)[0], 48
    nonsense = arguments["y"].copy()
    nonsense[:, cutoff + 1 :] = [[1e7], [0], [-5]]

    def fold(y):
        data = panel(**arguments | {"y": y}, features=True)
        origins = Origins(data, [cutoff, 55])
        (forecast,) = origins.run(fit_model(build(name), data, [cutoff], live=False)).forecasts
        return vars(forecast) | vars(origins.facts()[0])

    honest, tempted = fold(arguments["y"]), fold(nonsense)
    assert (honest["status"] == FITTED).all()
    assert tempted.pop("actual")[0, 0] == 1e7
    for key in tempted:
        assert_array_equal(honest[key], tempted[key], key)


@pytest.mark.parametrize("name", ["arima", "prophet"])
def test_constant_and_copied_regressors_are_dropped(name):
    arguments, truth = promoted(series=1)
    promo = arguments["ahead"]["known_0"]
    arguments["ahead"] |= {"known_1": 0 * promo + 3, "known_2": 2 * promo}
    found = attempt(build(name), panel(**arguments | {"known": ["promo", "same", "copy"]}))
    assert found.status[0] == FITTED
    assert np.abs(found.point / truth - 1).mean() < 0.15
