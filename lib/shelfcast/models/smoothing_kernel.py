"""Exponential smoothing, compiled. Each pass over a series tries up to 64 candidates in SIMD lanes.

A fit alternates a shrinking search over the smoothing parameters with Gauss-Newton steps on the
initial states. Every form gets the first rounds, and then the most promising go first, so that the
others can be given up early. Lanes never mix and fast-math is off, so every CPU gives the same
result.
"""

import numpy as np

from shelfcast.models.compiled import compiled

LANES = 64
NONE, ADDITIVE, MULTIPLICATIVE = 0, 1, 2  # Kinds of error and of season.
DAMPED = 2  # A trend is NONE, ADDITIVE or DAMPED.

_ROUNDS, _FIRST_ROUNDS = 7, 2
_STATES_BEFORE_ROUNDS = (_FIRST_ROUNDS, 6)
_SHRINK = 0.5
_NUDGE = 0.01
# An exponential prior on beta, with mean 0.025. Plain likelihood lets trends chase noise.
_BETA_PRIOR = 80.0
_LONGEST_FITTED = 24
_LEVEL, _SLOPE, _SEASON = 0, 1, 2
# Offsets into the filter's work array: alpha, beta, gamma, phi, level, trend, error, and the sums
# of squared errors and of squared relative errors.
_A, _B, _G, _P, _L, _T, _E, _Q, _R = range(0, 9 * LANES, LANES)


def _halton(count: int, base: int) -> np.ndarray:
    digits = np.arange(1, count + 1)[:, None] // base ** np.arange(12) % base
    return digits @ float(base) ** -np.arange(1, 13)


# Evenly spread points in the unit cube of (alpha, beta, gamma, phi), a set for each round.
_DESIGN = np.stack([_halton(_ROUNDS * LANES, base) for base in (2, 3, 5, 7)])


@compiled
def _parameters(point: np.ndarray, trend: int, season: int) -> tuple[float, float, float, float]:
    """From the unit cube to the usual region: beta < alpha, gamma < 1 - alpha, phi in 0.8-0.98."""
    alpha = 1e-4 + 0.9998 * point[0] ** 2
    beta = max(alpha * point[1] ** 2, 1e-4) if trend != NONE else 0.0
    gamma = max((1 - alpha) * point[2] ** 2, 1e-4) if season != NONE else 0.0
    return alpha, beta, gamma, 0.8 + 0.18 * point[3] if trend == DAMPED else 1.0


@compiled
def _takes_part(form: np.ndarray, round_number: int) -> bool:
    """With only alpha to find, a wide round and a narrow one are enough."""
    return form[1] != NONE or form[2] != NONE or round_number in (0, _FIRST_ROUNDS)


@compiled
def _filter(
    y: np.ndarray, form: np.ndarray, points: np.ndarray, states: np.ndarray, errors: np.ndarray
) -> np.ndarray:
    """Run every lane through `y`, and return -2 log-likelihood per lane, up to a constant.

    `states` (state, lane) goes in as the initial states and comes out as the final ones.
    The errors are kept in `errors` (period, lane) unless it is empty.
    """
    error_kind, trend, season = form[0], form[1], form[2]
    # One array with fixed offsets lets the compiler see that its rows never overlap.
    w, product, logs = np.zeros(9 * LANES, np.float32), np.ones(LANES), np.zeros(LANES)
    lanes = states.shape[1]  # Loops of a constant length would be unrolled, and not vectorised.
    for k in range(lanes):
        w[_A + k], w[_B + k], w[_G + k], w[_P + k] = _parameters(points[k], trend, season)
        w[_L + k], w[_T + k] = states[_LEVEL, k], states[_SLOPE, k]
    next_phase, known = _SEASON, 0
    for t in range(len(y)):
        value, phase = y[t], np.uint32(next_phase)
        next_phase = next_phase + 1 if next_phase + 1 < len(states) else _SEASON
        if np.isnan(value):
            for k in range(lanes):
                w[_T + k] *= w[_P + k]
                w[_L + k] += w[_T + k]
            continue
        known += 1
        if season == MULTIPLICATIVE:
            for k in range(lanes):
                drift, seasonal = w[_P + k] * w[_T + k], states[phase, k]
                base = w[_L + k] + drift
                w[_E + k] = miss = value - base * seasonal
                adjusted = miss / seasonal
                w[_L + k], w[_T + k] = base + w[_A + k] * adjusted, drift + w[_B + k] * adjusted
                states[phase, k] = seasonal + w[_G + k] * miss / base
        elif season == NONE and trend == NONE:  # Each period waits on fewer sums.
            for k in range(lanes):
                w[_E + k] = miss = value - w[_L + k]
                w[_L + k] += w[_A + k] * miss
                w[_Q + k] += miss * miss
        else:
            for k in range(lanes):
                drift, seasonal = w[_P + k] * w[_T + k], states[phase, k]
                base = w[_L + k] + drift
                w[_E + k] = miss = value - seasonal - base
                w[_L + k], w[_T + k] = base + w[_A + k] * miss, drift + w[_B + k] * miss
                states[phase, k] = seasonal + w[_G + k] * miss
                w[_Q + k] += miss * miss
        if error_kind == MULTIPLICATIVE:
            for k in range(lanes):
                fitted = value - w[_E + k]
                w[_E + k] /= fitted
                w[_R + k] += w[_E + k] * w[_E + k]
                product[k] *= fitted if fitted > 0 else np.float32(0)
            if known % 128 == 0:  # One logarithm serves many periods.
                for k in range(lanes):
                    logs[k], product[k] = logs[k] + np.log(product[k]), 1.0
        if len(errors):
            for k in range(lanes):
                errors[np.uint32(t), k] = w[_E + k]
    losses = np.empty(lanes)
    for k in range(lanes):
        states[_LEVEL, k], states[_SLOPE, k] = w[_L + k], w[_T + k]
        if error_kind == MULTIPLICATIVE:
            loss = known * np.log(w[_R + k] + 1e-12) + 2 * (logs[k] + np.log(product[k]))
        else:
            loss = known * np.log(w[_Q + k] + 1e-12)
        loss += _BETA_PRIOR * w[_B + k]
        losses[k] = loss if np.isfinite(loss) else np.inf
    return losses


@compiled
def _in_every_lane(start: np.ndarray, lanes: int) -> np.ndarray:
    states = np.empty((len(start), lanes), np.float32)
    for i in range(len(start)):
        for k in range(lanes):
            states[i, k] = start[i]
    return states


@compiled
def _seasonal_shape(y: np.ndarray, m: int, season: int) -> np.ndarray:
    """Classical decomposition: the mean of each phase against a centred moving average."""
    neutral = 1.0 if season == MULTIPLICATIVE else 0.0
    totals, counts = np.zeros(len(y) + 1), np.zeros(len(y) + 1)
    for t in range(len(y)):
        totals[t + 1] = totals[t] + (0.0 if np.isnan(y[t]) else y[t])
        counts[t + 1] = counts[t] + (not np.isnan(y[t]))
    shape, seen = np.zeros(m), np.zeros(m)
    for t in range(m // 2, len(y) - m // 2):
        if not np.isnan(y[t]):
            a, b = t - m // 2, t - (m - 1) // 2  # For an even season, two windows are averaged.
            total = totals[a + m] - totals[a] + totals[b + m] - totals[b]
            trend = total / (counts[a + m] - counts[a] + counts[b + m] - counts[b])
            shape[t % m] += y[t] / trend if season == MULTIPLICATIVE else y[t] - trend
            seen[t % m] += 1
    for j in range(m):
        shape[j] = shape[j] / seen[j] if seen[j] else neutral
    mean = shape.sum() / m
    for j in range(m):
        shape[j] = shape[j] / mean if season == MULTIPLICATIVE else shape[j] - mean
    return shape


@compiled
def _first_states(y: np.ndarray, form: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """A level and slope from a line through the first adjusted values, then the seasonal shape."""
    m = len(shape)
    n = sum_t = sum_y = sum_tt = sum_ty = 0.0
    for t in range(len(y)):
        if n >= max(10, 2 * m):
            break
        if not np.isnan(y[t]):
            value = y[t] / shape[t % m] if form[2] == MULTIPLICATIVE else y[t] - shape[t % m]
            n, sum_t, sum_y = n + 1, sum_t + t + 1, sum_y + value
            sum_tt, sum_ty = sum_tt + (t + 1.0) ** 2, sum_ty + (t + 1) * value
    start = np.zeros(_SEASON + m)
    if form[1] != NONE and n > 1:
        start[_SLOPE] = (n * sum_ty - sum_t * sum_y) / (n * sum_tt - sum_t**2)
    start[_LEVEL] = (sum_y - start[_SLOPE] * sum_t) / n
    if form[0] == MULTIPLICATIVE and start[_LEVEL] + start[_SLOPE] <= 0:
        start[_LEVEL], start[_SLOPE] = sum_y / n, 0.0
    for j in range(m):
        start[_SEASON + j] = shape[j]
    return start


@compiled
def _solve(gram: np.ndarray, size: int) -> np.ndarray:
    """Solve normal equations held as [right-hand side | matrix] in rows 1 to `size`."""
    for i in range(1, size + 1):
        gram[i, i] += 1e-4 * gram[i, i] + 1e-12  # Level and season overlap; this picks one answer.
    for i in range(1, size + 1):
        for row in range(1, size + 1):
            if row != i:
                factor = gram[row, i] / gram[i, i]
                for k in range(size + 1):
                    gram[row, k] -= factor * gram[i, k]
    solution = np.empty(size)
    for i in range(size):
        solution[i] = gram[i + 1, 0] / gram[i + 1, i + 1]
    return solution


@compiled
def _improve_states(y: np.ndarray, form: np.ndarray, points: np.ndarray, start: np.ndarray) -> None:
    """One Gauss-Newton step. The lanes first give the derivatives, then the step's length.

    A long season has few cycles to learn from, and keeps its shape from the decomposition.
    """
    size = len(start) if form[2] != NONE and len(start) <= _SEASON + _LONGEST_FITTED else _SEASON
    lanes = len(points)
    states, errors = _in_every_lane(start, lanes), np.zeros((len(y), lanes), np.float32)
    for i in range(size):
        if i != _SLOPE or form[1] != NONE:
            states[i, i + 1] += _NUDGE
    _filter(y, form, points, states, errors)
    gram, row = np.zeros((size + 1, size + 1)), np.zeros(size + 1)
    for t in range(len(y)):
        for k in range(len(row)):
            row[k] = errors[t, k] - errors[t, 0]
        row[0] = errors[t, 0]
        for i in range(1, size + 1):
            for k in range(len(row)):
                gram[i, k] += row[i] * row[k]
    step = _solve(gram, size) * _NUDGE / (0.75 * lanes)
    states = _in_every_lane(start, lanes)
    for i in range(size):
        for k in range(1, lanes):
            states[i, k] -= step[i] * k
    best = np.argmin(_filter(y, form, points, states, errors[:0]))
    for i in range(size if best else 0):
        start[i] -= step[i] * best


@compiled
def _place(points: np.ndarray, centre: np.ndarray, round_number: int, radius: float) -> None:
    """Candidates around `centre`, which keeps lane 0. The first round covers the whole cube."""
    for k in range(len(points)):
        for d in range(4):
            offset = (2 * _DESIGN[d, round_number * LANES + k] - 1) * radius if k else 0.0
            points[k, d] = min(max(centre[d] + offset, 0.0), 1.0)


@compiled
def _round(
    y: np.ndarray, form: np.ndarray, centre: np.ndarray, start: np.ndarray, number: int
) -> float:
    """One round of the search, which improves `centre` and `start`. Returns the least loss."""
    lanes = LANES if form[2] != NONE else LANES // 2
    points = np.empty((lanes, 4))
    if number in _STATES_BEFORE_ROUNDS:
        _place(points, centre, 0, 0.0)
        _improve_states(y, form, points, start)
    _place(points, centre, number, 0.55 * _SHRINK**number)
    losses = _filter(y, form, points, _in_every_lane(start, lanes), np.empty((0, 0), np.float32))
    best = np.argmin(losses)
    for d in range(4):
        centre[d] = points[best, d]
    return losses[best]


@compiled
def _hope(next_round: int, periods: int) -> float:
    """How much the rest of a fit might still gain. Fitting the initial states can gain most."""
    return (60.0 if next_round == _FIRST_ROUNDS else 5.0) + periods / 200


@compiled
def _size(form: np.ndarray, m: int) -> int:
    """Parameters, initial states and the variance. Damping is free: it forecasts more safely."""
    return 3 + 2 * (form[1] != NONE) + (m if form[2] != NONE else 0)


@compiled
def _penalty(y: np.ndarray, form: np.ndarray, m: int) -> float:
    """What AICc adds to -2 log-likelihood."""
    size, known = _size(form, m), len(y) - np.isnan(y).sum()
    return 2 * size + 2 * size * (size + 1) / max(known - size - 1, 1e-3)


@compiled
def _extend(
    y: np.ndarray, form: np.ndarray, point: np.ndarray, start: np.ndarray, out: np.ndarray
) -> None:
    """Write the mean and deviation of each step into `out`."""
    points, states = np.empty((1, 4)), _in_every_lane(start, 1)
    errors = np.zeros((len(y), 1), np.float32)
    _place(points, point, 0, 0.0)
    _filter(y, form, points, states, errors)
    squares = known = 0.0
    for t in range(len(y)):
        squares, known = squares + errors[t, 0] ** 2, known + (not np.isnan(y[t]))
    alpha, beta, gamma, phi = _parameters(point, form[1], form[2])
    m = len(start) - _SEASON
    variance = squares / max(known - _size(form, m) + 1, 1.0)
    damping, growth = 0.0, 1.0
    for h in range(out.shape[1]):
        damping = phi * (1 + damping)
        base = states[_LEVEL, 0] + damping * states[_SLOPE, 0]
        seasonal = states[_SEASON + (len(y) + h) % m, 0]
        out[0, h] = base * seasonal if form[2] == MULTIPLICATIVE else base + seasonal
        relative_to = abs(out[0, h]) if form[0] == MULTIPLICATIVE else 1.0
        out[1, h] = np.sqrt(variance * growth) * relative_to
        growth += (alpha + beta * damping + gamma * ((h + 1) % m == 0)) ** 2


@compiled
def _fit(y: np.ndarray, forms: np.ndarray, m: int) -> tuple[int, np.ndarray, np.ndarray]:
    """The form of least AICc, with its point of the unit cube and its initial states, or -1."""
    shapes = [np.zeros(1)] * 3
    for season in (ADDITIVE, MULTIPLICATIVE):
        if (forms[:, 2] == season).any():
            shapes[season] = _seasonal_shape(y, m, season)
    starts = [_first_states(y, form, shapes[form[2]]) for form in forms]
    centres, scores = np.full((len(forms), 4), 0.5), np.empty(len(forms))
    penalties = [_penalty(y, form, m) for form in forms]
    for f in range(len(forms)):
        for number in range(_FIRST_ROUNDS):
            if _takes_part(forms[f], number):
                scores[f] = _round(y, forms[f], centres[f], starts[f], number) + penalties[f]
    best, bar = -1, np.inf
    for _ in range(len(forms)):
        f = int(np.argmin(scores))
        score, scores[f] = scores[f], np.inf
        for number in range(_FIRST_ROUNDS, _ROUNDS):
            if _takes_part(forms[f], number) and score < bar + _hope(number, len(y)):
                score = _round(y, forms[f], centres[f], starts[f], number) + penalties[f]
        if score < bar:
            best, bar = f, score
    return best, centres[best], starts[best]


@compiled
def _describe(y: np.ndarray) -> tuple[int, float, float, float, float]:
    """Of the known values: their count, the lowest, the highest, the mean and the deviation."""
    count, total, lowest, highest = 0, 0.0, np.inf, -np.inf
    for value in y:
        if not np.isnan(value):
            count, total = count + 1, total + value
            lowest, highest = min(lowest, value), max(highest, value)
    mean, squares = total / max(count, 1), 0.0
    for value in y:
        if not np.isnan(value):
            squares += (value - mean) ** 2
    return count, lowest, highest, mean, np.sqrt(squares / max(count, 1))


@compiled
def _suited_forms(forms: np.ndarray, count: int, lowest: float, m: int) -> np.ndarray:
    suited = np.empty(len(forms), np.bool_)
    for f in range(len(forms)):
        error_suits = forms[f, 0] != MULTIPLICATIVE or lowest > 0
        trend_suits = forms[f, 1] == NONE or count >= 8
        season_suits = forms[f, 2] == NONE or count >= max(2 * m, 8)
        suited[f] = error_suits and trend_suits and season_suits
    return forms[suited]


@compiled
def _smooth_series(y: np.ndarray, forms: np.ndarray, m: int, out: np.ndarray) -> None:
    count, lowest, highest, mean, deviation = _describe(y)
    if lowest == highest:
        out[0, :], out[1, :] = lowest, 0.0
        return
    forms = _suited_forms(forms, count, lowest, m)
    if count == 0 or len(forms) == 0:
        return
    # The filter works in 32 bits. Forms that only add can lose the mean, and so keep the detail.
    multiplies = (forms[:, 0] == MULTIPLICATIVE).any()
    centre, scale = (0.0, mean) if multiplies else (mean, deviation)
    first = 0
    while np.isnan(y[first]):
        first += 1
    scaled = np.empty(len(y) - first, np.float32)
    for t in range(len(scaled)):
        scaled[t] = (y[first + t] - centre) / scale
    best, point, start = _fit(scaled, forms, m)
    if best >= 0:
        _extend(scaled, forms[best], point, start, out)
        for h in range(out.shape[1]):
            out[0, h], out[1, h] = centre + scale * out[0, h], scale * out[1, h]


@compiled
def smooth(y: np.ndarray, forms: np.ndarray, m: int, horizon: int) -> np.ndarray:
    """Mean and deviation (series, 2, step) under each series' form of least AICc, or else NaN.

    `y` is (series, period). A form is (error, trend, season), and `m` is the season's length.
    """
    result = np.full((len(y), 2, horizon), np.nan)
    for i in range(len(y)):
        _smooth_series(y[i], forms, m, result[i])
    return result
