"""Why a forecast is what it is, and what changed since the last run."""

import numpy as np
import pandas as pd

from shelfcast.errors import InputError, amount, count
from shelfcast.questions.selection import Selection
from shelfcast.questions.stored_run import StoredRun, Sums

# A part under this share of the whole is not worth a mention.
_NEGLIGIBLE = 0.005
_PHRASES = {"season": "the season", "rivals": "rivals' prices", "override": "overrides"}


def explanation(run: StoredRun, selection: Selection) -> pd.DataFrame:
    """A row per future period. `attrs["summary"]` has it in words."""
    timeline = run.timeline
    if (sums := run.sums(selection)) is None:
        kind = "series" if selection.is_series else "series with"
        raise InputError(f"There is no {kind} {selection.title}.")
    times = timeline.labels(np.arange(timeline.length, timeline.end)).to_pandas()
    frame = pd.DataFrame(sums.parts | {"mean": sums.mean})
    frame.insert(0, run.config.input.time, times, allow_duplicates=True)
    before = run.previous.sums(selection) if run.previous else None
    frame.attrs["summary"] = " ".join(sentences(run, sums, before))
    return frame


def sentences(run: StoredRun, sums: Sums, before: Sums | None) -> list[str]:
    """`before` is the previous run's."""
    return [_why(run, sums), *([_what_changed(run, sums, before)] if before else [])]


def phrase(part: str) -> str:
    return _PHRASES.get(part, part)


def _why(run: StoredRun, sums: Sums) -> str:
    totals = {name: values.sum() for name, values in sums.parts.items()}
    span = count(run.config.horizon, run.timeline.periods.name)
    baseline, whole = totals.pop("baseline"), sums.mean.sum()
    said = f"The forecast is {amount(whole)} over {span}"
    notable = _notable(totals, max(abs(whole), abs(baseline)))
    if not notable:
        return f"{said}, and all of that is the baseline."
    terms = [
        f"{'plus' if units > 0 else 'less'} {amount(abs(units))} for {phrase(name)}"
        for name, units in notable
    ]
    return f"{said}: a baseline of {amount(baseline)}, {', '.join(terms)}."


def _what_changed(run: StoredRun, now: Sums, before: Sums) -> str:
    previous = run.previous
    assert previous is not None
    steps = run.shared_steps(previous)
    changes = dict.fromkeys([*now.parts, *before.parts], 0.0)
    for name, values in now.parts.items():
        changes[name] += values[:steps].sum()
    for name, values in before.parts.items():
        changes[name] -= run.on_our_steps(previous, values).sum()
    was, change = run.on_our_steps(previous, before.mean).sum(), sum(changes.values())
    said = f"For the {count(steps, run.timeline.periods.name)} that the last run also covered, it"
    if abs(change) <= _NEGLIGIBLE * abs(was) + 1e-9:
        return f"{said} has hardly changed."
    share = f" ({abs(change / was):.0%})" if was else ""
    causes = [
        f"{phrase(name)} {'+' if units > 0 else '-'}{amount(abs(units))}"
        for name, units in _notable(changes, 10 * abs(change))
    ]
    moved = "risen" if change > 0 else "fallen"
    return f"{said} has {moved} by {amount(abs(change))}{share}: {', '.join(causes)}."


def _notable(parts: dict[str, float], whole: float) -> list[tuple[str, float]]:
    """The largest first."""
    found = [part for part in parts.items() if abs(part[1]) > _NEGLIGIBLE * whole]
    return sorted(found, key=lambda part: -abs(part[1]))
