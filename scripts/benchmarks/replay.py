"""Real histories through `check`, at 20 origins each: replay.py DATA [TASK...]

DATA holds the folders `arena`, `leaderboard`, `inventory` and `data`. Prints every stop, and the
share of cells that the audit sets aside at the last origin.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml

import shelfcast
from common import HERE, show
from shelfcast.config import Config
from shelfcast.data.frames import unstaged
from shelfcast.data.read import Reader
from shelfcast.data.sales import read_sales
from shelfcast.session.choice import find_session

ORIGINS = 20
EXAMPLES = "online_retail", "meal_orders", "tiny_m5", "aus_retail", "carparts_wide"


def tasks(data: Path) -> Iterator[tuple[str, Config]]:
    for path in sorted(data.glob("arena/*/config.yaml")):
        yield path.parent.name, shelfcast.load(path)
    for path in sorted(data.glob("leaderboard/*/task.yaml")):
        config = yaml.safe_load(path.read_text())["config"]
        config["input"]["history"] = path.with_name("series.parquet")
        yield path.parent.name, shelfcast.load(config)
    roles = {"keys": ["Store", "Product"], "time": "week", "target": "sales"}
    roles |= {"history": str(data / "inventory/sales.parquet"), "in_stock": "in_stock"}
    yield "inventory", shelfcast.load({"input": roles, "horizon": 3})
    for name in EXAMPLES:
        config = yaml.safe_load((HERE.parents[1] / f"conf/examples/{name}.yaml").read_text())
        given = config["input"]
        given["history"] = data / "data" / given["history"]
        given["join"] = [data / "data" / table for table in given.get("join", [])]
        given["plan"] = None
        yield name, shelfcast.load(config)


def replay(name: str, config: Config) -> None:
    config = shelfcast.load(config, ["input.plan=null"])
    timeline = read_sales(Reader(find_session(), config.input, unstaged), config).timeline
    # The last half of the history.
    origins = np.linspace(timeline.length // 2, timeline.origin, ORIGINS).round().astype(int)
    stops = 0
    for origin in origins:
        as_of = timeline.name(origin)[:10]
        seen = shelfcast.check(config, as_of=as_of)
        for fault in seen["faults"]:
            print(f"  {name} as of {as_of}: {fault}")
        stops += bool(seen["faults"])
    cells: Counter[str] = Counter()
    for each in seen["audit"]:
        cells[f"{each['rule']} {each['action']}"] += each["cells"]
    changed = sum(number for kind, number in cells.items() if not kind.endswith("noted"))
    share = changed / (seen["counts"]["rows"] + seen["counts"]["gaps"])
    show(name, stops=stops, changed_per_10_000=share * 1e4, cells=cells)


if __name__ == "__main__":
    for name, config in tasks(Path(sys.argv[1]).absolute()):
        if name in sys.argv[2:] or not sys.argv[2:]:
            replay(name, config)
