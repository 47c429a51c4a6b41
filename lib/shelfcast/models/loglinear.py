"""A small regression for positive quantities, such as the size of an error."""

import numpy as np


def fit_loglinear(
    design: np.ndarray, values: np.ndarray, prior: np.ndarray, strength: float
) -> np.ndarray:
    """Coefficients b for E[value] = exp(design @ b): a gamma regression, drawn toward `prior`.

    The prior counts for as much as `strength` rows. The first column must be the intercept.
    """
    if not len(values) or not values.any():
        return prior
    penalty = strength * np.eye(len(prior))
    penalty[0, 0] = min(strength, 2.0)
    middle = np.r_[0, design[:, 1:].mean(axis=0)]
    centred = design - middle
    target = np.r_[prior[0] + middle @ prior, prior[1:]]
    inverse, fitted = np.linalg.inv(centred.T @ centred + penalty), target.copy()
    for _ in range(12):
        # The cap keeps one wild error from deciding the fit.
        surprise = np.minimum(values * np.exp(-centred @ fitted), 8.0) - 1
        step = inverse @ (centred.T @ surprise - penalty @ (fitted - target))
        fitted += step / max(1.0, float(np.abs(centred @ step).mean()))
    return np.r_[fitted[0] - middle @ fitted, fitted[1:]]
