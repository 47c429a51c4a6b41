"""What a rule reports, and what a user can say to it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from shelfcast.config.input import Input
from shelfcast.data.timeline import Timeline

SET_ASIDE = "set aside"
COUNTED_ONCE = "counted once"
HELD = "held near its range"
LEFT_OUT = "left out"
MERGED = "merged"
NOTED = "noted"
STOPPED = "stopped"
CONFIRMED = "confirmed"


@dataclass
class Finding:
    rule: str
    action: str
    detail: str
    keys: dict[str, Any] = field(default_factory=dict)
    """By our names. One that is left out stands for all its values."""
    series: int | None = None
    first: int | None = None
    last: int | None = None
    """The periods that it spans."""
    cells: int = 1
    value: float | None = None
    held_within: tuple[str, float, float] | None = None
    """The known column that it is about, and the range to hold that to."""

    def place(self, given: Input, timeline: Timeline) -> str:
        """Where it is, in the user's words."""
        parts = [f"{given.key_columns[key]}={value}" for key, value in self.keys.items()]
        if self.first is not None and self.last is not None:
            span = dict.fromkeys(timeline.name(period) for period in (self.first, self.last))
            parts.append(f"{given.time}={' to '.join(span)}")
        return ", ".join(parts) or "every series"


def confirm(findings: Iterable[Finding], given: Input, timeline: Timeline) -> list[Finding]:
    """The findings, with those that `input.confirmed` names marked as real."""
    findings = list(findings)
    for entry in given.confirmed:
        for finding in findings:
            if all(_fits(finding, *part, given, timeline) for part in entry.items()):
                finding.action = CONFIRMED
    return findings


def _fits(finding: Finding, name: str, value: str, given: Input, timeline: Timeline) -> bool:
    if name == given.time:
        return finding.first is not None and timeline.name(finding.first).startswith(value[:16])
    if name in given.keys:
        return str(finding.keys.get(f"key_{given.keys.index(name)}")) == value
    return finding.rule == value


def as_table(
    findings: list[Finding], key_types: pa.Schema, given: Input, timeline: Timeline
) -> pa.Table:
    """The rows of `audit`. A column of ours gains an underscore if a key has its name."""

    def times(periods: list[int | None]) -> pa.Array:
        labels = timeline.labels(np.array([period or 0 for period in periods], int))
        return labels.take(
            pa.array([None if p is None else i for i, p in enumerate(periods)], pa.int64())
        )

    theirs = {
        name: pa.array([each.keys.get(key) for each in findings], key_types.field(key).type)
        for key, name in given.key_columns.items()
    }
    theirs[given.time] = times([each.first for each in findings])
    ours = {
        "last_period": times([each.last for each in findings]),
        "cells": pa.array([each.cells for each in findings], pa.int64()),
        "value": pa.array([each.value for each in findings], pa.float64()),
        "rule": pa.array([each.rule for each in findings], pa.string()),
        "action": pa.array([each.action for each in findings], pa.string()),
        "detail": pa.array([each.detail for each in findings], pa.string()),
    }
    taken = {name.casefold() for name in theirs}
    return pa.table(theirs | {f"{k}_" if k in taken else k: v for k, v in ours.items()})
