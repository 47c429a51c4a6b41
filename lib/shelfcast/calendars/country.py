"""Telling which country's holidays fit the days that stand out."""

import numpy as np

from shelfcast.calendars import rules
from shelfcast.calendars.closures import closed_days
from shelfcast.calendars.search import Search
from shelfcast.calendars.trade import Trade

_FEWEST_HOLIDAYS, _FEWEST_DAYS = 4, 100
# The log of the odds against chance that a calendar needs.
_EVIDENCE = 18.0


def likeliest_country(trade: Trade, years: range) -> str | None:
    """One on whose holidays daily trade is mostly odd or closed, if any is clearly so."""
    if (~np.isnan(trade.index)).sum() < _FEWEST_DAYS:
        return None
    odd_days = np.union1d(Search(trade, {}, {}, {}).odd_days(), closed_days(trade))
    told = ~np.isnan(trade.index) | ~np.isnan(trade.closed)
    days = trade.first_day[told]
    if len(odd_days) < _FEWEST_HOLIDAYS or len(odd_days) > 0.15 * len(days):
        return None
    traded, odd = set(days.tolist()), set(odd_days.tolist())
    by_chance, best, most = len(odd) / len(traded), None, _EVIDENCE
    for country in rules.countries():
        holidays = [set(each.tolist()) for each in rules.country_holidays(country, years).values()]
        seen = traded & set().union(*holidays)
        hits, misses = len(seen & odd), len(seen - odd)
        # Under the right calendar, about two holidays in three stand out.
        evidence = hits * np.log(0.65 / by_chance) + misses * np.log(0.35 / (1 - by_chance))
        # Easter week is several holidays in many countries, and one occasion.
        months = {_month(min(each & odd)) for each in holidays if each & odd}
        if evidence > most and len(months) >= _FEWEST_HOLIDAYS:
            best, most = country, evidence
    return best


def _month(day: int) -> int:
    return np.datetime64(day, "D").item().month
