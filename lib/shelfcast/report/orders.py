"""Orders and their replay, in a few lines."""

from typing import Any

from shelfcast.errors import count
from shelfcast.report.summary import orders_line, shown, table_text


def new_orders_text(summary: dict[str, Any]) -> str:
    source = f"From run {summary['run_id']}, for the stock at the end of {summary['origin']}."
    return f"{orders_line(summary)}\n{source}"


def replay_text(found: dict[str, Any]) -> str:
    series = count(found["series"], "series")
    if found["series"] < found["all_series"]:
        series += f" of {found['all_series']:,}"
    rows = [
        [
            row["rule"],
            row["setting"],
            shown(row["cost"], ",.0f"),
            f"{row['demand_met']:.1%}",
            f"{row['service']:.1%}",
            f"{row['mean_stock']:,.0f}",
        ]
        for row in found["rules"]
    ]
    headers = ["Rule", "Setting", "Cost", "Demand met", "Service", "Mean stock"]
    lines = [f"Replayed {series} from {found['first']} to {found['last']}.", ""]
    return "\n".join([*lines, table_text(headers, rows, left=2), *_verdict(found["rules"])])


def _verdict(rules: list[dict[str, Any]]) -> list[str]:
    if not rules[0]["cost"]:
        return []
    simple = min((row for row in rules if row["rule"] != "shelfcast"), key=lambda row: row["cost"])
    if not simple["cost"]:
        return []
    change = rules[0]["cost"] / simple["cost"] - 1
    return [
        "",
        f"The config's orders cost {abs(change):.0%} {'less' if change < 0 else 'more'} than the "
        f"simple rule that was best in hindsight: {simple['rule']}, with {simple['setting']}.",
    ]
