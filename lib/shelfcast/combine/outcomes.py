"""What the models forecast for many series, on every fold, beside what happened."""

from dataclasses import dataclass, fields, replace

import numpy as np

from shelfcast.combine.metrics import Truth

FITTED, FELL_BACK, FAILED = 0, 1, 2


@dataclass(frozen=True)
class Outcomes:
    """Axis 0 is the series. Origins are the backtest's cut-offs in order, then the live one."""

    point: np.ndarray
    """(series, model, origin, step), like `mean` and `spread`."""
    mean: np.ndarray
    spread: np.ndarray
    status: np.ndarray
    """(series, model, origin): FITTED, FELL_BACK or FAILED."""
    actual: np.ndarray
    """(series, origin, step), like `naive`. NaN where unknown, and for the live origin."""
    naive: np.ndarray
    mase_scale: np.ndarray
    """(series, origin), like the fields below. Each is as of its origin."""
    rmsse_scale: np.ndarray
    demand_class: np.ndarray
    level: np.ndarray
    """The mean size of recent demand."""
    noise: np.ndarray
    """The mean size of its recent changes."""
    signed: np.ndarray
    whole: np.ndarray
    """Whether demand has come in whole numbers."""

    def __len__(self) -> int:
        return len(self.actual)

    @property
    def truth(self) -> Truth:
        return Truth(self.actual, self.mase_scale, self.rmsse_scale)

    @property
    def folds(self) -> int:
        return self.actual.shape[1] - 1

    def at(self, origins: slice) -> "Outcomes":
        def cut(name: str) -> np.ndarray:
            values = getattr(self, name)
            return values[:, :, origins] if name in PER_MODEL else values[:, origins]

        return Outcomes(**{field.name: cut(field.name) for field in fields(self)})

    def blind_to(self, fold: int, cutoffs: tuple[int, ...]) -> "Outcomes":
        """These outcomes without the actuals of any period that `fold` forecasts."""
        horizon = self.actual.shape[-1]
        period = np.array(cutoffs)[:, None] + np.arange(1, horizon + 1)
        hidden = (period > cutoffs[fold]) & (period <= cutoffs[fold] + horizon)
        return replace(self, actual=np.where(hidden, np.nan, self.actual))


PER_MODEL = ("point", "mean", "spread", "status")
