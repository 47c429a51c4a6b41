"""Whether a series is new, active, dormant or ended, and what that means for any forecast of it."""

from functools import cached_property

import numpy as np

from shelfcast.combine.fold import ModelForecast
from shelfcast.models.arrays import by_phase, mean_known
from shelfcast.models.base import Mark, Panel
from shelfcast.planning.zeros import beyond_chance, runs_of

# Each stage with its reason. The first that fits a series counts.
STAGES = (
    ("new", "it has no history"),
    ("dormant", "it has not sold yet"),
    ("dormant", "it is out of season, as it was a year ago"),
    ("ended", "it has gone without a sale for far longer than it ever did"),
    ("ended", "nothing has been known of it lately, and the plan lacks it"),
    ("ended", "nothing has been known of it for a long time"),
    ("dormant", "its latest zeros are too many to be chance"),
    ("new", "its first sale is recent"),
    ("active", None),
)
_ASLEEP, _SILENT = 2, 6
_ENDED = [code for code, (stage, _) in enumerate(STAGES) if stage == "ended"]


class LifeCycle:
    """For a screened panel."""

    def __init__(self, panel: Panel) -> None:
        self.panel, self.sold = panel, np.abs(panel.y) > 0

    @cached_property
    def stage(self) -> np.ndarray:
        """Positions in STAGES."""
        panel, sold, task = self.panel, self.sold, self.panel.task
        quiet = sold[:, ::-1].argmax(axis=1)
        latest = np.zeros(len(panel)) if panel.marks is None else panel.marks[:, -1]
        planned = np.zeros(len(panel), bool) if panel.planned is None else panel.planned
        gone = ~planned & (quiet >= task.ended_after)
        # Where stock is reported, unknown periods are an empty shelf and no sign of an end.
        unseen = panel.known[:, ::-1].argmax(axis=1) * (not panel.task.stock_reported)
        age = panel.length - sold.argmax(axis=1)
        fits = [
            panel.counts == 0,
            ~sold.any(axis=1),
            latest == Mark.ASLEEP,
            gone & (latest == Mark.SILENT) & (quiet > 1.5 * self._longest_pause()),
            gone & (panel.planned is not None) & (unseen >= task.ended_after),
            gone & (unseen >= max(task.spans.long, 26)),
            latest == Mark.SILENT,
            (age <= task.new_for) & (panel.length > 2 * task.new_for),
        ]
        return np.select(fits, range(len(fits)), len(fits))

    @property
    def silent(self) -> np.ndarray:
        """The series that have stopped selling, and may only be out of stock."""
        return self.stage == _SILENT

    def _longest_pause(self) -> np.ndarray:
        runs, longest = runs_of(~self.sold), np.zeros(len(self.sold))
        runs = runs.take((runs.start > 0) & (runs.end < self.panel.length))
        np.maximum.at(longest, runs.series, runs.end - runs.start)
        return longest

    @cached_property
    def _settled(self) -> np.ndarray:
        """(series, step): demand wherever no model is asked, and otherwise NaN."""
        settled = np.full((len(self.panel), self.panel.horizon), np.nan)
        if self.panel.marks is not None:
            self._follow_last_year(settled)
            settled[self._regular_closures()] = 0
        if self.panel.shut is not None:
            settled[self.panel.shut] = 0
        settled[np.isin(self.stage, _ENDED)] = 0
        return settled

    def overrule(self, forecast: ModelForecast) -> None:
        """Put the settled demand in place of a model's."""
        cells = ~np.isnan(self._settled)
        demand = self._settled[cells]
        forecast.point[cells] = forecast.mean[cells] = demand
        forecast.spread[cells] = np.sqrt(np.abs(demand) + (demand / 2) ** 2)

    def _follow_last_year(self, settled: np.ndarray) -> None:
        """A seasonal item sleeps when it did last year. If asleep now, it wakes as it did then."""
        panel, year, week = self.panel, self.panel.task.spans.year, self.panel.task.spans.week
        assert panel.marks is not None
        if not year or panel.length < year:
            return
        then = panel.length - year + np.arange(panel.horizon) % year
        around = (then[:, None] + [-week, 0, week]).clip(0, panel.length - 1)
        asleep = self.stage == _ASLEEP
        settled[asleep] = np.nan_to_num(mean_known(panel.y[asleep][:, around]))
        settled[panel.marks[:, then] == Mark.ASLEEP] = 0

    def _regular_closures(self) -> np.ndarray:
        """Times of the week whose latest zeros are too many, given how the others sell."""
        panel, week = self.panel, self.panel.task.spans.week
        y = by_phase(panel.y, week)[..., :-105:-1]  # The latest two years, latest first.
        streak = np.logical_and.accumulate(~(np.abs(y) > 0), axis=-1)
        shut = ((y == 0) & streak).sum(axis=-1) >= 3
        # The share of zeros at the times that are still open, over the same weeks.
        zeros, known = (
            (each & ~shut[..., None]).sum(1)[:, None] for each in (y == 0, ~np.isnan(y))
        )
        run, zeros, known = ((each * streak).sum(axis=-1) for each in (y == 0, zeros, known))
        closed = beyond_chance(run, zeros, known - zeros)
        return (closed & ~shut.all(axis=1)[:, None])[:, np.arange(panel.horizon) % week]
