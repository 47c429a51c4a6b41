import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfcast.combine.classes import CLASSES, classify
from shelfcast.combine.metrics import METRICS, Truth, scales, score

HISTORY = np.array([[0, 0, 4, 2, 6, 3.0]])
ACTUAL, FORECAST = np.array([[4, np.nan, 0, 10]]), np.array([[5, 99, 2, 6.0]])
BY_HAND = {
    "mae": 7 / 3,
    "rmse": np.sqrt(21 / 3),
    "wape": 7 / 14,
    "bias": -1 / 14,
    "mape": (25 + 40) / 2,
    "smape": 200 * (1 / 9 + 1 + 4 / 16) / 3,
    "rmsle": np.sqrt((np.log(6 / 5) ** 2 + np.log(3) ** 2 + np.log(7 / 11) ** 2) / 3),
    "mase": (7 / 3) / ((2 + 1) / 2),
    "rmsse": np.sqrt(7 / ((4 + 16 + 9) / 3)),
}


@pytest.mark.parametrize("name", METRICS)
def test_each_metric_equals_its_formula(name):
    truth = Truth(ACTUAL, *scales(HISTORY, 2))
    assert score(name, truth, FORECAST) == pytest.approx(BY_HAND[name])


@given(
    st.sampled_from(list(METRICS)),
    st.lists(st.sampled_from([0, 7, np.nan]), min_size=9, max_size=9),
)
def test_no_metric_is_ever_infinite(name, values):
    y = np.array([values], float)
    assert not np.isinf(score(name, Truth(y[:, 6:], *scales(y[:, :6], 2)), np.ones((1, 3))))


@pytest.mark.parametrize(
    ("y", "name", "adi", "cv2"),
    [
        ([0, 0, 0, 0, 5, 5, 5, 5], "smooth", 1, 0),
        ([1, 9, 1, 9, np.nan, np.nan, 1, 9], "erratic", 1, 0.64),
        ([3, 0, 3, 0, 3, 0, 3, 0], "intermittent", 2, 0),
        ([1, 0, 0, 0, 9, 0, 0, 0], "lumpy", 4, 0.64),
        ([0, 0, 0, 0, 0, 0, 2, 2], "too_short", 1, 0),
        ([0] * 8, "no_sales", np.nan, np.nan),
    ],
)
def test_demand_classes_count_from_the_first_sale(y, name, adi, cv2):
    found = classify(np.array([y], float))
    assert CLASSES[found.code[0]] == name
    assert (found.adi[0], found.cv2[0]) == pytest.approx((adi, cv2), nan_ok=True)
