"""Whether to trust a run, in plain words."""

from dataclasses import dataclass
from typing import Any

from shelfcast.errors import count

_LARGE_BIAS = 0.1
_SHORT_OF_COVERAGE = 0.1
_MUCH_WORSE = 1.15


@dataclass(frozen=True)
class Check:
    figure: str
    meaning: str
    passed: bool = True


@dataclass(frozen=True)
class Verdict:
    tone: str
    """`good`, `doubtful` or `bad`."""
    headline: str
    checks: list[Check]


def verdict(data: dict[str, Any]) -> Verdict:
    """From a report's data."""
    checks = [*_backtest(data), *_track_record(data), *_fallbacks(data["summary"]["models"][-1])]
    failed = sum(not check.passed for check in checks)
    if data["summary"]["outcome"] == "refused":
        return Verdict("bad", "No. This run was stopped, and is not live.", checks)
    if any(note.startswith("Published by force") for note in data["summary"]["warnings"]):
        return Verdict(
            "bad", "Only with care. It failed a check, and was published by force.", checks
        )
    if data["summary"]["models"][-1]["error"] is None:
        return Verdict(
            "doubtful", "It is untested: this run has no backtest to judge it by.", checks
        )
    if failed:
        return Verdict(
            "doubtful", f"With care: it failed {failed} of {count(len(checks), 'check')}.", checks
        )
    return Verdict("good", "Yes. It passed every check on past sales that it had not seen.", checks)


def _backtest(data: dict[str, Any]) -> list[Check]:
    best, total, checks = data["summary"]["models"][-1], data["total_errors"], []
    if best["error"] is not None and best["naive_error"]:
        meaning = "for a single series, than simply repeating the last season"
        checks.append(_against(best["error"], best["naive_error"], meaning, 1.0))
    if total and total["wape"] is not None:
        meaning = f"on the total. Repeating the last season is {total['naive_wape']:.1%} off"
        checks.append(
            Check(f"{total['wape']:.1%} off", meaning, total["wape"] <= 1.05 * total["naive_wape"])
        )
    # A metric of absolute errors aims at the median, which lies below the mean on purpose.
    aims_at_mean = data["summary"]["metric"] in ("rmse", "rmsse")
    bias = total["bias"] if total else best["bias"] if aims_at_mean else None
    if bias is not None:
        figure = f"{abs(bias):.1%} too {'high' if bias > 0 else 'low'}"
        checks.append(Check(figure, "when all periods are summed", abs(bias) <= _LARGE_BIAS))
    if best["coverage"] is not None and data["interval"]:
        meaning = f"of past sales, where the likely range aims for {data['interval']:.0%}"
        enough = best["coverage"] >= data["interval"] - _SHORT_OF_COVERAGE
        checks.append(Check(f"{best['coverage']:.0%} in range", meaning, enough))
    return checks


def _track_record(data: dict[str, Any]) -> list[Check]:
    checks, error = [], data["summary"]["models"][-1]["error"]
    if error is not None and data["previous_error"]:
        meaning = "in the backtest, than the last run had"
        checks.append(_against(error, data["previous_error"], meaning, _MUCH_WORSE))
    for row in data["scorecard"]:
        if row["level"] == "series" and row["step"] is None and row["naive_wape"]:
            meaning = "in earlier published forecasts, than repeating the last season"
            checks.append(_against(row["wape"], row["naive_wape"], meaning, 1.05))
    return checks


def _against(error: float, other: float, meaning: str, allowed: float) -> Check:
    change = error / other - 1
    figure = f"{abs(change):.0%} {'more' if change > 0 else 'less'} error"
    return Check(
        figure if abs(change) >= 0.005 else "No more error", meaning, error <= allowed * other
    )


def _fallbacks(best: dict[str, Any]) -> list[Check]:
    fallen = best["fallbacks"] + best["failures"]
    meaning = f"of {count(best['series'], 'series')}, because no model suited them"
    return (
        [Check(f"{fallen:,} fell back", meaning, fallen <= best["series"] / 10)] if fallen else []
    )
