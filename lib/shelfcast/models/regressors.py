"""Prices, known-ahead columns and events as a design matrix, for models that are linear in them."""

import numpy as np

from shelfcast.models.base import Panel


def regressors(panel: Panel) -> np.ndarray:
    """For a panel of one series: a row per period from its start through the horizon."""
    start, calendar = panel.starts[0], panel.calendar
    columns = [calendar[name].to_numpy(float) for name in calendar if name.startswith("event_")]
    columns.append(np.expm1(panel.lift()[0], dtype=float))
    for name in panel.task.drivers:
        values = panel.ahead[name][0].astype(float)
        past = values[start : panel.length]
        if name in panel.task.text:
            columns += [(values == word).astype(float) for word in panel.words(name, most=30)]
        else:
            # A price is blank only before its first value. A blank flag is one that is not set.
            first = past[~np.isnan(past)][:1].sum() if name in panel.task.prices else 0
            columns.append(np.nan_to_num(values, nan=first))
    return np.array(columns).reshape(len(columns), len(calendar)).T[start:]


def independent(design: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The columns, standardised, less any that is constant or follows from those before it.

    Both are judged on the rows in `known`, which the fit will see.
    """
    centred = design - design[known].mean(axis=0)
    size = np.linalg.norm(centred[known], axis=0)
    varies = size > 1e-6 * np.linalg.norm(design[known], axis=0)
    scaled = centred[:, varies] / size[varies]
    basis, kept = np.zeros((len(known), 0)), []
    for i, values in enumerate(scaled[known].T):
        new = values - basis @ (basis.T @ values)
        if np.linalg.norm(new) > 1e-4:
            basis = np.column_stack([basis, new / np.linalg.norm(new)])
            kept.append(i)
    return scaled[:, kept] * np.sqrt(len(known))


def fourier(phase: np.ndarray, harmonics: int, first: int = 1) -> np.ndarray:
    """Waves of so many turns to a cycle. `phase` is the time in cycles."""
    angles = 2 * np.pi * np.outer(phase, np.arange(first, harmonics + 1))
    return np.hstack([np.sin(angles), np.cos(angles)])


def hats(phase: np.ndarray, knots: int) -> np.ndarray:
    """Columns that together draw any broken line through evenly spaced knots of a cycle."""
    distance = (phase[:, None] * knots - np.arange(knots) + knots / 2) % knots - knots / 2
    return (1 - np.abs(distance)).clip(0)
