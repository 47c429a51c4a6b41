from datetime import date

import numpy as np
import pandas as pd
import pytest

import shelfcast
from support import delta, quick, sales

SALES = sales(stores=4, items=5)
DATES = pd.to_datetime(SALES["date"])
LAST, SUNDAY, STORE = DATES.max() == DATES, DATES.dt.weekday == 6, SALES["store"] == "s1"
LATELY = DATES.max() - np.timedelta64(4, "D") < DATES


def scaled(rows, factor):
    return SALES.assign(units=SALES["units"].mask(rows, SALES["units"] * factor))


HISTORIES = {
    "half the rows": (SALES[~LAST | (SALES["item"] < "i2")], "2024-03-24, looks half loaded"),
    "half the sales": (scaled(LAST, 0.3), "units sold, against a usual"),
    "a load dated a month ahead": (
        SALES.assign(date=SALES["date"].mask(LAST, date(2024, 4, 24))),
        "No row is dated between 2024-03-23 and 2024-04-24",
    ),
    "a vanished store": (SALES[~(STORE & LATELY)], "store s1 has no rows after 2024-03-20"),
    "a peak": (scaled(LATELY, 4), None),
    "one store shut on Sundays": (SALES[~(STORE & SUNDAY)], None),
    "all shut on Sundays": (scaled(SUNDAY, 0), None),
    "a store long gone": (SALES[~STORE | (DATES < "2024-02-01")], None),
}


@pytest.mark.parametrize("name", HISTORIES)
def test_what_the_gate_stops_and_what_it_lets_pass(spark, name):
    history, fault = HISTORIES[name]
    faults = shelfcast.check(quick(), history, spark=spark)["faults"]
    assert fault in " ".join(faults) if fault else not faults


def test_a_silent_store_is_only_a_warning_where_gaps_are_unknown(spark):
    seen = shelfcast.check(quick(gaps="unknown"), SALES[~(STORE & LATELY)], spark=spark)
    assert (seen["faults"], seen["warnings"]) == ([], ["store s1 has no rows after 2024-03-20."])


@pytest.mark.full
@pytest.mark.sail
def test_a_refused_run_is_kept_force_publishes_and_the_next_run_passes(spark, tmp_path):
    def run(history, **options):
        return shelfcast.run(quick(totals=[]), history, output=tmp_path, spark=spark, **options)

    run(SALES[~LATELY], run_id="sound")
    gone = SALES[~(STORE & LATELY)]
    with pytest.raises(shelfcast.InputError, match=r"(?s)not published.*s1 has no rows.*--force"):
        run(gone[gone["date"] < gone["date"].max()], run_id="refused")
    assert set(delta(tmp_path, "forecasts")["run_id"]) == {"sound"}
    assert set(delta(tmp_path, "series")["run_id"]) == {"sound", "refused"}
    assert "s1 has no rows" in (tmp_path / "reports" / "refused.html").read_text()
    run(gone[gone["date"] < gone["date"].max()], force=True)
    assert run(gone).summary["outcome"] == "published"
    with pytest.raises(shelfcast.InputError, match="and the live run's"):
        run(gone.assign(units=gone["units"] * 100))
