import pytest

from shelfcast.data.grid import unpacked
from shelfcast.session.arrow import to_arrow
from support import checkpointed, config, ordered, prepared


class Seen:
    """What the audit made of a history: its table, its faults, and the grid that models get."""

    def __init__(self, spark, history, plan=None, **settings):
        found = prepared(spark, config(**settings), history, plan, stage=checkpointed)
        given, audited = found.config.input, found.audited
        self.findings = to_arrow(found.audit_table()).to_pandas()
        self.faults = " ".join(audited.faults)
        cells = unpacked(audited.grid, given.key_columns, "y", *given.ahead_columns).toPandas()
        cells[given.time] = audited.timeline.labels().take(cells["period"].to_numpy()).to_pandas()
        names = given.key_columns | given.ahead_columns | {"y": given.target}
        cells = ordered(cells.rename(columns=names), [*given.keys, given.time])
        past = cells["period"] < audited.timeline.length
        self.past, self.future = (cells[rows].reset_index(drop=True) for rows in (past, ~past))

    @property
    def verdicts(self):
        return set(zip(self.findings["rule"], self.findings["action"], strict=True))


@pytest.fixture
def seen(spark):
    return lambda *tables, **settings: Seen(spark, *tables, **settings)
