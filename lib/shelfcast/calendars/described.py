"""A learned calendar in words."""

from shelfcast.calendars.learned import LearnedCalendar
from shelfcast.models.task import Task

_MOST_NAMED = 6


def findings(calendar: LearnedCalendar, task: Task) -> list[str]:
    """What was found in the sales, beyond what the config names."""
    named = {} if task.dates is None else task.dates.events
    shared, notes = calendar.everywhere, []
    if shared.country:
        notes.append(
            f"The public holidays of {shared.country} fit the sales, and are used. "
            "To use others, set `features.holidays`."
        )
    if lifted := [window.event for window in shared.windows if window.event not in named]:
        notes.append(f"Sales differ on or around {_listed(lifted)}, and the forecast follows that.")
    closing = [day.window for day in shared.closing_days]
    if closing:
        days = [f"{day.event} {day.first:+}" if day.first else day.event for day in closing]
        notes.append(f"Series that have sold nothing on {_listed(days)} get zero on those days.")
    for column in dict.fromkeys(flag.column for flag in calendar.shut_flags):
        values = [f"{flag.value:g}" for flag in calendar.shut_flags if flag.column == column]
        state = "has some of its values" if column in task.text else f"is {values[0]}"
        notes.append(
            f"Nothing sells when '{task.known[column]}' {state}, so the forecast is then zero."
        )
    return notes


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} more"]
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
