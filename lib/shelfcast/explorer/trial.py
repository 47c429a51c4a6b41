"""The form that tries a price or a promotion on a series or a total."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from shelfcast.data.scopes import UNTIL
from shelfcast.errors import InputError
from shelfcast.explorer.live import LiveRun
from shelfcast.progress import Progress
from shelfcast.questions.selection import BLANK, Selection
from shelfcast.report.answers import comparison_tables


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    value: str
    choices: dict[str, str] = field(default_factory=dict)
    """With none, it takes a number."""


@dataclass
class Trial:
    fields: list[Field]
    tables: list[list[list[str]]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def trial(live: LiveRun, selection: Selection, asked: Mapping[str, str]) -> Trial | None:
    """The form, with its result if it has been filled in. None if there is nothing to try."""
    columns = _columns(live, selection, asked)
    if not columns or BLANK in selection.values.values():
        return None
    future = live.run.names[live.run.timeline.length :]
    steps = {str(step): name for step, name in enumerate(future)}
    first = Field("_from", "From", asked.get("_from", "0"), steps)
    last = Field("_until", "Until", asked.get("_until", str(len(future) - 1)), steps)
    found = Trial([*columns, first, last])
    if values := {each.label: each.value for each in columns if each.value}:
        try:
            compared = live.what_if.compare(
                _plan(live, selection, values, first, last), Progress(quiet=True)
            )
            found.tables = comparison_tables(compared, len(selection.given.keys))[::-1]
            found.notes = compared.warnings
        except InputError as error:
            found.notes = [str(error)]
    return found


def _columns(live: LiveRun, selection: Selection, asked: Mapping[str, str]) -> list[Field]:
    """One price suits only one item."""
    task, given = live.viewer.grid.layout.task, selection.given
    one_item = selection.is_series or live.run.config.item_column in selection.values
    fields = []
    for ours, name in task.drivers.items():
        column, value = task.ahead[ours], asked.get(f"_{ours}", "")
        if name in given.unplanned or column.kind == "text" or column.constant:
            continue
        if column.kind != "price" or one_item:
            fields.append(Field(f"_{ours}", name, value))
    return fields


def _plan(
    live: LiveRun, selection: Selection, values: dict[str, str], first: Field, last: Field
) -> pd.DataFrame:
    if not {first.value, last.value} <= first.choices.keys():
        raise InputError("Choose periods from the lists.")
    timeline = live.run.timeline
    labels = timeline.labels()[timeline.length :].to_pylist()
    periods = {selection.given.time: labels[int(first.value)], UNTIL: labels[int(last.value)]}
    return pd.DataFrame([selection.named | periods | values])
