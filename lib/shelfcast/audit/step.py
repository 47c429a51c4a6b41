"""The audit: from the grid as the rows give it, to the grid that models see."""

from collections import defaultdict
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.audit.columns import far_from_history, never_varied, study_columns
from shelfcast.audit.findings import CONFIRMED, LEFT_OUT, STOPPED, Finding, confirm
from shelfcast.audit.mending import Mending
from shelfcast.audit.profile import Profile
from shelfcast.audit.repeats import sent_again
from shelfcast.audit.series_rules import absurd_quantities, odd_prices, out_of_stock_now
from shelfcast.audit.stores import stores_that_sold_nothing
from shelfcast.audit.survey import Survey
from shelfcast.audit.total_rows import total_rows
from shelfcast.config.input import Input
from shelfcast.data.frames import Stage
from shelfcast.data.timeline import Timeline
from shelfcast.models.task import Task

RULES = (sent_again, absurd_quantities, odd_prices, stores_that_sold_nothing, out_of_stock_now)

_HEADLINES = {
    "sent_again": "Rows were sent twice",
    "absurd_quantity": "A quantity is absurd",
    "absurd_price": "A price is absurd",
    "absurd_base_price": "A base price is absurd",
    "planned_price": "A planned price is far from any in the history",
    "planned_base_price": "A planned base price is far from any in the history",
    "planned_value": "A planned value is far from any in the history",
    "store_sold_nothing": "A store's latest sales are all zeros",
    "out_of_stock_now": "A steady seller has stopped, and may be out of stock",
    "total_row": "A series is a total",
    "respelt": "A key is respelt",
    "date_ahead": "A row is dated after the rest",
    "never_varied": "A column cannot be learned",
}


@dataclass(frozen=True)
class Audited:
    grid: DataFrame
    """A row per series, mended and filled."""
    given: Input
    task: Task
    timeline: Timeline
    findings: list[Finding]

    def summary(self) -> list[dict[str, object]]:
        """For each rule and action: how many findings and cells, and a sentence."""
        kinds = defaultdict(list)
        for finding in self.findings:
            kinds[finding.rule, finding.action].append(finding)
        return [
            {
                "rule": rule,
                "action": action,
                "findings": len(findings),
                "cells": sum(finding.cells for finding in findings),
                "message": self._message(findings),
            }
            for (rule, action), findings in kinds.items()
        ]

    def _message(self, findings: list[Finding]) -> str:
        worst = max(findings, key=lambda finding: abs(finding.value or 0))
        place = worst.place(self.given, self.timeline)
        shown = worst.value and worst.rule != "out_of_stock_now"
        value = f" has {worst.value:,.15g}, and" if shown else ":"
        others = f" There are {len(findings) - 1:,} more." if len(findings) > 1 else ""
        said = f"{_HEADLINES[worst.rule]} ({worst.action}). {place}{value} {worst.detail}.{others}"
        if worst.action == STOPPED:
            said += (
                f" Correct it, or add {{rule: {worst.rule}}} to `input.confirmed` if it is real."
            )
        return said

    @property
    def faults(self) -> list[str]:
        """What keeps the run from going live."""
        return [str(each["message"]) for each in self.summary() if each["action"] == STOPPED]

    @property
    def notes(self) -> list[str]:
        quiet = (STOPPED, CONFIRMED)
        return [str(each["message"]) for each in self.summary() if each["action"] not in quiet]


def audit(survey: Survey, earlier: list[Finding], stage: Stage) -> Audited:
    """`earlier` has what was found, and mended, as the rows were read."""
    given, timeline = survey.config.input, survey.timeline
    columns = study_columns(survey)
    found = [finding for rule in RULES for finding in rule(survey)]
    found += [*never_varied(survey, columns), *far_from_history(survey, columns)]
    found = confirm(found, given, timeline)

    task = replace(survey.task, ahead=columns)
    grid = survey.grid
    mending = Mending.of(found, task, survey)
    if mending.needed:
        grid = stage(grid.mapInArrow(mending.__call__, grid.schema))

    # Totals add up only once their members are mended.
    totals = confirm(total_rows(grid, given), given, timeline)
    if left_out := {finding.series for finding in totals if finding.action == LEFT_OUT}:
        grid = grid.where(~F.col("series").isin(*left_out))
        found = [finding for finding in found if finding.series not in left_out]
    grid = grid.drop("copies", *Profile(task).types)
    return Audited(grid, given, task, timeline, [*earlier, *totals, *found])
