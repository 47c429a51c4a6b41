"""Kalman filters for what the terms leave unexplained: a level that drifts, and a passing swing.

A series' `dynamics` are the variance of the level's steps, the variance of the swing, and the share
of the swing that is carried to the next period. Variances are in units of the series' usual noise.
`noise` has each period's variance in the same units, and is infinite where demand is unknown.
"""

import numpy as np

from shelfcast.models.compiled import compiled

# The variance of a level that has not been seen yet.
_UNSEEN = 1e4


@compiled
def _gains(noise: np.ndarray, dynamics: np.ndarray) -> np.ndarray:
    """For each period: how far an error moves the level and the swing, and its precision."""
    drift, swing, carried = dynamics[0], dynamics[1], dynamics[2]
    gains = np.zeros((len(noise), 3), np.float32)
    of_level, of_both, of_swing = _UNSEEN, 0.0, float(swing)
    for t in range(len(noise)):
        if np.isfinite(noise[t]):
            with_level, with_swing = of_level + of_both, of_both + of_swing
            precision = 1 / (with_level + with_swing + noise[t])
            gains[t, 0], gains[t, 1] = with_level * precision, with_swing * precision
            gains[t, 2] = precision
            of_level -= with_level * with_level * precision
            of_both -= with_level * with_swing * precision
            of_swing -= with_swing * with_swing * precision
        of_level += drift
        of_both *= carried
        of_swing = swing + carried * carried * (of_swing - swing)
    return gains


@compiled
def whiten(
    shared: np.ndarray, own: np.ndarray, target: np.ndarray, noise: np.ndarray, dynamics: np.ndarray
) -> np.ndarray:
    """The terms and then the target as (series, period, column), less what the filter foresaw.

    Least squares on these is generalised least squares on the originals.
    """
    series, periods = target.shape
    first_own, columns = shared.shape[1], shared.shape[1] + own.shape[0] + 1
    whitened = np.empty((series, periods, columns), np.float32)
    for i in range(series):
        gains, carried = _gains(noise[i], dynamics[i]), np.float32(dynamics[i, 2])
        level, swing = np.zeros(columns, np.float32), np.zeros(columns, np.float32)
        for t in range(periods):
            row = whitened[i, t]
            for k in range(first_own):
                row[k] = shared[t, k]
            for k in range(len(own)):
                row[first_own + k] = own[k, i, t]
            row[columns - 1] = target[i, t]
            to_level, to_swing, weight = gains[t, 0], gains[t, 1], np.sqrt(gains[t, 2])
            for k in range(columns):
                error = row[k] - level[k] - swing[k]
                level[k] += to_level * error
                swing[k] = _flushed(carried * (swing[k] + to_swing * error))
                row[k] = _flushed(error * weight)
    return whitened


@compiled
def _flushed(value: np.float32) -> np.float32:
    """Arithmetic on numbers that are nearly zero is many times slower than on zero."""
    return value if abs(value) > np.float32(1e-12) else np.float32(0)


@compiled
def smoothed(rest: np.ndarray, noise: np.ndarray, dynamics: np.ndarray) -> np.ndarray:
    """The level plus the swing in each period, as seen from all periods."""
    found = np.empty_like(rest)
    for i in range(len(rest)):
        gains, carried = _gains(noise[i], dynamics[i]), dynamics[i, 2]
        errors, level, swing = np.empty(rest.shape[1]), 0.0, 0.0
        for t in range(len(errors)):
            errors[t] = rest[i, t] - level - swing
            level += gains[t, 0] * errors[t]
            swing = carried * (swing + gains[t, 1] * errors[t])
        # Going back, each period learns what later errors say of its own noise.
        of_level = of_swing = 0.0
        for t in range(len(errors) - 1, -1, -1):
            of_swing *= carried
            surprise = errors[t] * gains[t, 2] - gains[t, 0] * of_level - gains[t, 1] * of_swing
            of_level, of_swing = of_level + surprise, of_swing + surprise
            found[i, t] = rest[i, t] - (noise[i, t] * surprise if gains[t, 2] else errors[t])
    return found


@compiled
def try_dynamics(rest: np.ndarray, noise: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Filters each series under every column of `candidates` at once.

    Returns (5, series, candidate): the last level, the last swing, the variance of that level, and
    the likelihood's two sums, of squared errors and of log variances.
    """
    count = candidates.shape[1]
    drift, usual_swing, carried = candidates[0], candidates[1], candidates[2]
    found = np.empty((5, len(rest), count))
    for i in range(len(rest)):
        level, swing, squares = np.zeros(count), np.zeros(count), np.zeros(count)
        of_level, of_both, of_swing = np.full(count, _UNSEEN), np.zeros(count), usual_swing.copy()
        logs, product = np.zeros(count), np.ones(count)
        for t in range(rest.shape[1]):
            for k in range(count):
                swing[k] *= carried[k]
                of_level[k] += drift[k]
                of_both[k] *= carried[k]
                of_swing[k] = usual_swing[k] + carried[k] ** 2 * (of_swing[k] - usual_swing[k])
            value, variance = rest[i, t], noise[i, t]
            if np.isfinite(variance):
                for k in range(count):
                    with_level, with_swing = of_level[k] + of_both[k], of_both[k] + of_swing[k]
                    precision = 1 / (with_level + with_swing + variance)
                    error = value - level[k] - swing[k]
                    level[k] += with_level * precision * error
                    swing[k] += with_swing * precision * error
                    of_level[k] -= with_level * with_level * precision
                    of_both[k] -= with_level * with_swing * precision
                    of_swing[k] -= with_swing * with_swing * precision
                    squares[k] += error * error * precision
                    product[k] *= precision
            if t % 32 == 31 or t == rest.shape[1] - 1:  # One logarithm serves many periods.
                for k in range(count):
                    logs[k], product[k] = logs[k] - np.log(product[k]), 1.0
        for k in range(count):
            found[0, i, k], found[1, i, k], found[2, i, k] = level[k], swing[k], of_level[k]
            found[3, i, k], found[4, i, k] = squares[k], logs[k]
    return found
