"""Demand classes, by how often a series sells and how much its sales vary."""

from typing import NamedTuple

import numpy as np

from shelfcast.models.arrays import mean_known, ratio

CLASSES = ("smooth", "erratic", "intermittent", "lumpy", "too_short", "no_sales")

ADI_CUT, CV2_CUT = 1.32, 0.49
_SHORTEST = 4


class Classes(NamedTuple):
    code: np.ndarray
    """Positions in CLASSES."""
    adi: np.ndarray
    cv2: np.ndarray


def since_first_sale(y: np.ndarray) -> np.ndarray:
    return np.where(np.logical_or.accumulate(np.abs(y) > 0, axis=1), y, np.nan)


def classify(y: np.ndarray) -> Classes:
    sold = np.abs(y) > 0
    periods = (~np.isnan(since_first_sale(y))).sum(axis=1)
    sizes = np.where(sold, np.abs(y), np.nan)
    mean = mean_known(sizes)
    adi = ratio(periods, sold.sum(axis=1))
    cv2 = ratio(mean_known((sizes - mean[:, None]) ** 2), mean**2)
    code = (cv2 >= CV2_CUT) + 2 * (adi >= ADI_CUT)
    code = np.where(periods < _SHORTEST, CLASSES.index("too_short"), code)
    return Classes(np.where(periods == 0, CLASSES.index("no_sales"), code), adi, cv2)
