"""Arithmetic on series that have unknown periods."""

import numpy as np


def ratio(top: np.ndarray, bottom: np.ndarray | float, otherwise: float = np.nan) -> np.ndarray:
    """top / bottom, or `otherwise` where bottom is zero or unknown."""
    result = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), otherwise, float)
    return np.divide(top, bottom, out=result, where=np.abs(bottom) > 0)


def mean_known(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean of the values that are not NaN. NaN, with no warning, if there are none."""
    known = ~np.isnan(values)
    return ratio(np.where(known, values, 0).sum(axis), known.sum(axis))


def last_known(y: np.ndarray) -> np.ndarray:
    """The last value along the last axis that is not NaN."""
    back = (~np.isnan(y[..., ::-1])).argmax(axis=-1)
    return np.take_along_axis(y, (y.shape[-1] - 1 - back)[..., None], -1)[..., 0]


def latest_true(mask: np.ndarray) -> np.ndarray:
    """For each period, the last one up to it where `mask` holds, or 0."""
    return np.maximum.accumulate(np.where(mask, np.arange(mask.shape[-1]), 0), axis=-1)


def by_phase(y: np.ndarray, season: int) -> np.ndarray:
    """Reshaped to (..., phase, cycle), with phase 0 that of the period after the last."""
    padding = [(0, 0)] * (y.ndim - 1) + [(-y.shape[-1] % season, 0)]
    padded = np.pad(y, padding, constant_values=np.nan)
    return padded.reshape(*y.shape[:-1], -1, season).swapaxes(-1, -2)


def completed(y: np.ndarray, season: int) -> np.ndarray:
    """One series from its first known period, with gaps interpolated around its seasonal shape."""
    y = y[(~np.isnan(y)).argmax() :]
    known = ~np.isnan(y)
    if known.all():
        return y
    shape = np.zeros(len(y))
    if known.sum() >= 3 * season:
        offsets = np.nan_to_num(mean_known(by_phase(y, season)) - y[known].mean())
        shape = offsets[np.arange(-len(y), 0) % season]
    filled = np.interp(np.arange(len(y)), np.flatnonzero(known), (y - shape)[known]) + shape
    return np.where(known, y, np.clip(filled, y[known].min(), y[known].max()))


def signed_log(values: np.ndarray) -> np.ndarray:
    """log1p, mirrored for negative values."""
    return np.sign(values) * np.log1p(np.abs(values))


def signed_exp(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.expm1(np.abs(values))


def codes_in(vocabulary: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's position in a sorted vocabulary, or -1."""
    if not len(vocabulary):
        return np.full(values.shape, -1)
    position = np.minimum(np.searchsorted(vocabulary, values), len(vocabulary) - 1)
    return np.where(vocabulary[position] == values, position, -1)


def sum_by(member: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sum of the rows for each distinct value of `member`, in order."""
    order = np.argsort(member, kind="stable")
    return np.add.reduceat(values[order], np.searchsorted(member[order], np.unique(member)))


def running_total(values: np.ndarray) -> np.ndarray:
    """Position k on the last axis holds the sum of the first k values."""
    return np.pad(values.cumsum(axis=-1), [(0, 0)] * (values.ndim - 1) + [(1, 0)])


def centred_mean(values: np.ndarray, width: int) -> np.ndarray:
    """The mean of the known values in a window around each period, as wide at the ends."""
    length, unknown = values.shape[-1], np.isnan(values)
    start = np.clip(np.arange(length) - width // 2, 0, max(length - width, 0))
    end = np.minimum(start + width, length)

    def sums(values: np.ndarray) -> np.ndarray:
        total = running_total(values)
        return total.take(end, axis=-1) - total.take(start, axis=-1)

    if not unknown.any():
        return sums(values) / (end - start)
    return ratio(sums(np.where(unknown, 0, values)), sums(~unknown))
