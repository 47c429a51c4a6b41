"""Verdicts on what single series suspect, in the light of the others."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from shelfcast.audit.findings import HELD, LEFT_OUT, NOTED, SET_ASIDE, STOPPED, Finding
from shelfcast.audit.survey import Located, Survey
from shelfcast.data.timeline import Timeline

# How many times a series' other sales a peak must be to be absurd: with no reason for it, with a
# promotion or company, and a year from another.
_ALONE, _WITH_A_REASON, _YEARLY = 10, 200, 10_000
# Models would take a steady series' latest peak for its new level, so less is enough there.
_LATEST = 3
# With fewer sales than this, a series is compared with the largest sale of any series too.
_FEW_SALES = 10
_MATERIAL = 0.3


def absurd_quantities(survey: Survey) -> Iterator[Finding]:
    peaks = survey.suspects["peak"]
    company, by_series = _Company(survey, peaks), defaultdict(list)
    for peak in peaks:
        by_series[peak.series].append(peak)
    largest = max([survey.totals["largest"] or 0, *(peak.suspect.usual for peak in peaks)])
    absurd = []
    for peak in peaks:
        size, usual = abs(peak.suspect.value), peak.suspect.usual
        limit = _limit(peak, by_series[peak.series], company, survey) * usual
        if peak.suspect.evidence < _FEW_SALES:
            limit = max(limit, _ALONE * largest)
        if size > limit > 0:
            absurd.append(peak)
    action = STOPPED if _put_origin_in_doubt(absurd, survey) else SET_ASIDE
    for peak in absurd:
        detail = f"its other sales are at most {peak.suspect.usual:,.6g}"
        at_origin = peak.suspect.last == survey.timeline.origin
        yield peak.finding("absurd_quantity", action if at_origin else SET_ASIDE, detail)


def _limit(peak: Located, own: list[Located], company: "_Company", survey: Survey) -> int:
    value, period, spans = peak.suspect.value, peak.suspect.first, survey.task.spans
    if re.fullmatch(r"9{3,}", f"{abs(value):.0f}"):  # A placeholder, however often it comes.
        return _ALONE
    alike = [each.suspect.first for each in own if 0.2 < each.suspect.value / value < 5]
    year = spans.year
    if year and any(abs(abs(other - period) - year) <= year / 10 for other in alike):
        return _YEARLY
    # Neither a promotion nor a busy day explains a return.
    explained = value > 0 and (peak.suspect.promoted or company.of(peak))
    if explained or len(alike) > 1:
        return _WITH_A_REASON
    is_latest = period > survey.timeline.origin - spans.short
    return _LATEST if is_latest and peak.suspect.steady else _ALONE


class _Company:
    """Whether other series peak in the same period: the item elsewhere, or unusually many."""

    def __init__(self, survey: Survey, peaks: list[Located]) -> None:
        self.item = survey.config.item_column or ""
        self.by_period = Counter(peak.suspect.first for peak in peaks)
        self.by_item = Counter((peak.suspect.first, peak.keys.get(self.item)) for peak in peaks)
        self.by_chance = len(peaks) / survey.timeline.length

    def of(self, peak: Located) -> bool:
        period = peak.suspect.first
        many = self.by_period[period] > 2 + 3 * self.by_chance
        return many or self.by_item[period, peak.keys.get(self.item)] > 1


def _put_origin_in_doubt(absurd: list[Located], survey: Survey) -> bool:
    latest = sum(peak.suspect.last == survey.timeline.origin for peak in absurd)
    return latest >= max(3, _MATERIAL * survey.totals["series"])


def odd_prices(survey: Survey) -> Iterator[Finding]:
    for name, theirs in survey.config.input.prices.items():
        for each in survey.suspects[f"absurd_{name}"]:
            detail = f"'{theirs}' is usually near {each.suspect.usual:,.6g}"
            yield each.finding(f"absurd_{name}", SET_ASIDE, detail)
        far = survey.suspects[f"planned_{name}"]
        cells = sum(each.suspect.cells for each in far)
        most = len(far) >= 3 and cells > survey.totals[f"planned_of_{name}"] / 2
        for each in far:
            detail = f"the nearest '{theirs}' in its history is {each.suspect.usual:,.6g}"
            yield each.finding(f"planned_{name}", STOPPED if most else HELD, detail)


def out_of_stock_now(survey: Survey) -> Iterator[Finding]:
    for each in survey.suspects["silence"]:
        at_stake = each.suspect.usual * survey.config.horizon
        detail = f"on the shelf it would sell about {at_stake:,.0f} over the horizon"
        finding = each.finding("out_of_stock_now", NOTED, detail)
        finding.value = at_stake
        yield finding


def dated_ahead(rows: list[dict[str, Any]], timeline: Timeline) -> Iterator[Finding]:
    detail = f"the history ends at {timeline.name(timeline.origin)}"
    for row in rows:
        keys = {name: value for name, value in row.items() if name.startswith("key_")}
        period = row["period"]
        yield Finding("date_ahead", LEFT_OUT, detail, keys, None, period, period, 1, row["y"])
