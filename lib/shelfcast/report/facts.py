"""What there is to say of a series, beside its chart: prices, marks, its order and its effects."""

from typing import Any

import numpy as np
from scipy.ndimage import percentile_filter

from shelfcast.data.frames import column
from shelfcast.errors import amount, count
from shelfcast.explaining.effects import ELASTICITY, GROUP, PER_UNIT
from shelfcast.models.base import Panel
from shelfcast.questions.stored_run import StoredRun, Sums
from shelfcast.session.arrow import to_arrow

type Rows = list[dict[str, Any]]
type Table = list[list[str]]
"""The first row has the headers."""

_PRICE_CUT = 0.95
_MOST_FLAGS = 5
_FINDING = ("_first", "_last", "_cells", "_value", "_rule", "_action", "_detail")


def findings(run: StoredRun, keys: dict[str, list[Any]]) -> Rows:
    """The audit's rows that may concern these series."""
    rows = run.required("audit")
    ours = [name for name in rows.columns if name not in keys][: len(_FINDING)]
    for name, values in keys.items():
        rows = rows.where(column(name).isin(list(set(values))) | column(name).isNull())
    return to_arrow(rows.select(*map(column, [*keys, *ours])).toDF(*keys, *_FINDING)).to_pylist()


def of_total(sums: Sums, rows: Rows) -> dict[str, Any]:
    said = [f"It is the sum of {count(sums.series, 'series')}."]
    if rows and rows[0]["wape"] is not None:
        said.append(
            f"In the backtest it missed by {rows[0]['wape']:.1%} of sales, where repeating the "
            f"last season missed by {rows[0]['naive_wape']:.1%}."
        )
    return {"facts": said, "strips": {}, "tables": {}, "attributes": {}}


def of_series(run: StoredRun, panel: Panel, own: dict[str, Rows], found: Rows) -> dict[str, Any]:
    """`panel` has the one series, and `own` its rows by table."""
    prices = [panel.ahead[name][0] for name in panel.task.prices]
    periods = (
        {label: period for period, label in enumerate(run.timeline.labels().to_pylist())}
        if found
        else {}
    )
    set_aside = np.zeros(len(run.names), bool)
    for row in found:
        if row["_action"] == "set aside" and row["_first"] in periods:
            set_aside[periods[row["_first"]] : periods[row["_last"]] + 1] = True
    unknown = ~panel.known[0] & (np.arange(panel.length) > panel.starts[0])
    strips = _promotions(panel) | {
        "Out of stock, closed or unknown": unknown & ~set_aside[: panel.length],
        "Set aside by the audit": set_aside,
    }
    tables = {
        "Order": _order(own["orders"]),
        "Overrides": _overrides(own["overrides"]),
        "Effects": _effects(own["effects"]),
        "Audit": _audit(found),
    }
    return {
        "lines": {"price": prices[0]} if prices else {},
        "strips": strips,
        "facts": _about(own["series"][0]),
        "tables": {title: table for title, table in tables.items() if len(table) > 1},
    }


def _promotions(panel: Panel) -> dict[str, np.ndarray]:
    """A price below the base price or the regular one, and each known flag under its own name."""
    task, strips = panel.task, {}
    if "price" in task.prices:
        price = panel.ahead["price"][0]
        regular = percentile_filter(np.nan_to_num(price), 75, task.spans.level, mode="reflect")
        if "base_price" in task.prices:
            regular = panel.ahead["base_price"][0]
        strips["Price cut"] = price < _PRICE_CUT * regular
    flags = [name for name in task.known if task.ahead[name].ordinary is not None]
    for name in flags[:_MOST_FLAGS]:
        label = f"Not {task.known[name]}" if task.ahead[name].means_open else task.known[name]
        strips[label] = task.ahead[name].is_on(panel.ahead[name][0])
    return strips


def _about(series: dict[str, Any]) -> list[str]:
    said = [f"Demand is {series['demand_class'].replace('_', ' ')}."]
    if series["life_cycle_reason"]:
        said.append(f"It is {series['life_cycle']}: {series['life_cycle_reason']}.")
    if series["wape"] is not None:
        said.append(f"In the backtest it missed by {series['wape']:.0%} of sales.")
    return [*said, f"Models: {series['models']}."]


def _order(rows: Rows) -> Table:
    table = [["Order", "Arrives", "On hand", "On order", "Runs out first", "Cover after", "Note"]]
    for row in rows:
        stock = [amount(row[name]) for name in ("on_hand", "on_order")]
        risk = "-" if row["risk_before"] is None else f"{row['risk_before']:.0%} chance"
        order = [amount(row["order"]), str(row["arrives"] or "-").removesuffix(" 00:00:00")]
        table.append([*order, *stock, risk, amount(row["cover_after"]), row["order_note"] or ""])
    return table


def _overrides(rows: Rows) -> Table:
    table = [["Override", "Reason", "The models", "With it"]]
    for title in sorted({row["override"] for row in rows}):
        own = [row for row in rows if row["override"] == title]
        sums = [amount(sum(row[name] for row in own)) for name in ("model_mean", "mean")]
        table.append([title, own[0]["reason"], *sums])
    return table


def _effects(rows: Rows) -> Table:
    table = [["Driver", "Effect on sales", "90% range", "Learned from"]]
    for row in sorted(rows, key=lambda row: (row["measure"] != ELASTICITY, row["driver"])):
        driver = row["driver"] + {ELASTICITY: ", 10% lower", PER_UNIT: ", 1 higher"}.get(
            row["measure"], ""
        )
        if row["effect"] is None:
            table.append([driver, "cannot tell", "-", "it has never changed"])
            continue
        values = np.array([row[name] for name in ("effect", "low", "high")])
        effect, *bounds = 0.9**values - 1 if row["measure"] == ELASTICITY else values - 1
        basis = "similar series" if row["basis"] == GROUP else "its own sales"
        table.append([driver, f"{effect:+.0%}", f"{min(bounds):+.0%} to {max(bounds):+.0%}", basis])
    return table


def _audit(rows: Rows) -> Table:
    table = [["When", "Value", "What was done", "Why"]]
    for row in rows:
        when = " to ".join(dict.fromkeys(str(row[name] or "-") for name in ("_first", "_last")))
        table.append(
            [
                when,
                "-" if row["_value"] is None else f"{row['_value']:,.10g}",
                row["_action"],
                row["_detail"],
            ]
        )
    return table
