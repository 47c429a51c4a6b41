import io
import json
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shelfcast import InputError
from shelfcast.config.file import load
from shelfcast.models.neural.device import network_device
from shelfcast.models.neural.models import Mlp, Network
from shelfcast.models.neural.windows import Encoding, Windows, month_energy
from shelfcast.models.registry import MODELS, build_models
from support import WEEK, attempt, config, panel, promoted

NETWORKS = [name for name, kind in MODELS.items() if issubclass(kind, Network)]


def test_month_energy():
    june, september, new_year = month_energy(np.array([6, 9, 1]), np.array([15, 1, 1]))
    assert_allclose(june[4:7], [0.6, 1, 0.6], atol=0.03)
    assert_allclose(september[7:9], [0.88, 0.9], atol=0.02)
    assert_allclose(new_year[[11, 0]], september[7:9])


def test_the_daily_input_has_51_values():
    data = panel(promoted()[0]["y"])
    windows = Windows(data, Encoding.of(data, 31, week_of_month=False))
    batch = windows.cut(np.array([0]), np.array([40]), 0, 1)
    assert batch.window.size + batch.tags.size == 51
    y = data.y[0]
    assert_allclose(batch.window[0], ((y - y.mean()) / y.std())[9:40], atol=1e-6)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.full] * ("lstm" in name)) for name in NETWORKS]
)
def test_each_network_learns_the_week_and_the_promotion(name):
    arguments, truth = promoted()
    arguments["y"][:, 50:60] = np.nan
    model = MODELS[name](epochs=5, window=7, batch_size=32, learning_rate=0.01)
    found = attempt(model, panel(**arguments))
    assert not found.status.any(), found.reasons
    assert np.abs(found.mean / truth - 1).mean() < 0.13


@pytest.fixture(scope="module")
def trained():
    data = panel(promoted()[0]["y"], horizon=20)
    return Mlp(epochs=2, width=16, strategy="recursive").fit(data), data


def test_the_rollout_equals_one_call_per_step(trained):
    network, data = trained
    windows, series = Windows(data, network.encoding), np.arange(len(data))
    window, tags, _ = windows.cut(series, np.full(len(data), data.length), 0, 20)
    for step in range(20):
        value = network.net.model.predict_on_batch([window[:, -31:], tags[:, step : step + 1]])
        window = np.hstack([window, value])
    expected = windows.centre + windows.scale * window[:, -20:]
    assert_allclose(network.predict(data).mean, expected, rtol=1e-4)


def test_a_saved_network_comes_back_and_runs_no_code(trained):
    network, data = trained

    def restore(task, saved):
        return Mlp(reuse="first").restore(saved, task)

    restored = restore(data.task, network.saved)
    assert_array_equal(restored.predict(data).mean, network.predict(data).mean)
    np.savez(pickled := io.BytesIO(), np.array([print], object))
    with pytest.raises(ValueError, match="allow_pickle"):
        restore(data.task, network.saved | {"weights": pickled.getvalue()})
    with pytest.raises(InputError, match="its seasons was"):
        restore(panel(data.y, seasons=(5,)).task, network.saved)


def test_weights_with_no_strategy_are_recursive_ones(trained):
    network, data = trained
    description = json.loads(network.saved["description"])
    first_keys = "architecture", "inputs", "encoding", "shape", "error"
    saved = network.saved | {
        "description": json.dumps({key: description[key] for key in first_keys})
    }
    assert_array_equal(
        Mlp().restore(saved, data.task).predict(data).mean, network.predict(data).mean
    )


def test_a_smooth_rising_series_is_forecast_better_than_by_its_last_season():
    t = np.arange(154)
    rate = np.linspace(50, 500, 12)[:, None] * WEEK[t % 7] * 1.01**t
    y = rate * np.random.default_rng(0).normal(1, 0.003, rate.shape)
    found = attempt(Mlp(), panel(y[:, :-14], horizon=14)).mean
    naive = np.tile(y[:, -21:-14], 2)
    assert np.abs(found / y[:, -14:] - 1).mean() < 0.2 * np.abs(naive / y[:, -14:] - 1).mean()


def test_pooled_stores_are_split_back_by_share():
    y = np.array([[10.0], [30], [200], [200]]) * np.tile(WEEK, 20)
    found = attempt(Mlp(epochs=5, pool_by="item"), panel(y)).point
    assert_allclose(found[1], 3 * found[0])
    assert_allclose(found, y[:, :7], rtol=0.05)


@pytest.mark.parametrize("name", ["mlp", "xgboost"])
def test_a_gpu_that_is_not_there_is_an_error_before_any_work(name):
    if network_device("auto") == "gpu":
        pytest.skip("this machine has a GPU")
    with pytest.raises(InputError, match="no GPU"):
        build_models(load(config(models=[name], device="gpu")))


def test_training_keeps_the_last_epoch_that_is_within_noise_of_the_best():
    from shelfcast.models.neural.training import _EarlyStop

    losses = Mock(side_effect=[1.5, 1.0, 1.2, 1.02, 1.3, 1.4])
    model, stop, stopped = Mock(), _EarlyStop(losses, patience=2), []
    stop.set_model(model)
    for epoch in range(6):
        model.get_weights.return_value = epoch
        stop.on_epoch_end(epoch, {})
        stopped.append(model.stop_training)
    stop.on_train_end({})
    assert stopped == [False] * 5 + [True]
    model.set_weights.assert_called_once_with(3)
