import json
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shelfcast.config import ModelSpec
from shelfcast.fitting.tuning import tune
from shelfcast.models.trees.models import RandomForest, Xgboost
from shelfcast.models.trees.transforms import Chain
from support import WEEK, attempt, panel, promoted

ARGUMENTS, TRUTH = promoted()


@pytest.fixture(scope="module")
def data():
    return panel(**ARGUMENTS, features=True)


@pytest.mark.parametrize("kind", [Xgboost, RandomForest])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"scope": "group", "by": "store"},
        {"scope": "series"},
        {"strategy": "recursive"},
        {"strategy": "recursive", "lags": 2, "transforms": ["log1p", "difference"]},
    ],
    ids=str,
)
def test_every_form_follows_the_week_and_the_plan(data, kind, settings):
    found = attempt(kind(**settings), data)
    flat = np.abs(data.y.mean(axis=1, keepdims=True) / TRUTH - 1).mean()
    assert not found.status.any()
    assert np.abs(found.point / TRUTH - 1).mean() < 0.65 * flat


def test_importances_name_what_matters(data):
    shares = Xgboost().fit(data).importances
    assert max(shares, key=shares.get) == "known_0"
    assert sum(shares.values()) == pytest.approx(1)


def test_the_mean_is_unbiased_after_a_logarithm():
    y = np.random.default_rng(0).lognormal(3, 0.9, (120, 200))
    found = attempt(Xgboost(), panel(y, metric="rmsle", features=True))
    assert found.point.mean() == pytest.approx(np.exp(3), rel=0.08)
    assert found.mean.mean() == pytest.approx(np.exp(3 + 0.9**2 / 2), rel=0.08)


@pytest.mark.parametrize("steps", [*permutations(["log1p", "difference", "center", "scale"], 3)])
def test_transforms_are_undone_exactly(steps):
    values, *anchors = np.random.default_rng(0).uniform(-5, 50, (5, 100))
    chain = Chain(steps, *anchors)
    assert_allclose(chain.undo(chain.apply(values)), values, atol=1e-9)


def test_tuning_is_seeded_blind_to_the_backtest_and_pastes_into_a_config():
    spec = ModelSpec(name="xgboost", tune=4, rounds=20)
    nonsense = np.where(np.arange(140) > 100, 1e6, ARGUMENTS["y"])
    (model, trials), (_, again) = (
        tune(Xgboost(rounds=20), spec, panel(**ARGUMENTS | {"y": y}, features=True), 100)
        for y in (ARGUMENTS["y"], nonsense)
    )
    assert trials == again and len(trials) == 4
    (winner,) = (trial for trial in trials if trial.winner)
    assert winner.error == min(trial.error for trial in trials)
    assert Xgboost(**ModelSpec(**json.loads(winner.settings)).model_extra) == model
    assert model.rounds == 20


def test_an_empty_shelf_at_the_origin_only_makes_the_steps_longer():
    y = np.random.default_rng(0).poisson(5 * np.tile(WEEK, 20), (12, 140)).astype(float)
    before = panel(y, features=True)
    after = panel(np.pad(y, ((0, 0), (0, 4)), constant_values=np.nan), features=True)
    trees = Xgboost().fit(before)
    assert_allclose(trees.predict(after).mean[:, :3], trees.predict(before).mean[:, 4:])


def test_a_series_that_is_often_negative_leaves_the_others_alone():
    random = np.random.default_rng(0)
    y = random.poisson(30, (12, 120)).astype(float)
    groups = {"key_0": np.zeros(13, int), "key_1": np.arange(13)}
    data = panel(np.vstack([y, random.normal(-5, 20, 120)]), groups=groups, features=True)
    mixed, alone = (attempt(Xgboost(), each) for each in (data, data.take(slice(12))))
    assert_allclose([mixed.mean[:12], mixed.spread[:12]], [alone.mean, alone.spread])
    assert mixed.mean[12].mean() < 0
