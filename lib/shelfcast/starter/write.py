"""Writing a guessed config, with a comment on each line."""

import os
from pathlib import Path
from typing import Any

import yaml
from pyspark.sql import SparkSession

from shelfcast.config import Config
from shelfcast.config.described import settings
from shelfcast.config.input import Input
from shelfcast.config.section import Section
from shelfcast.data.delimited import BROKEN
from shelfcast.data.sources import open_source, spark_faults
from shelfcast.session.arrow import to_arrow
from shelfcast.session.locations import is_catalog_name, is_uri, redact
from shelfcast.starter.guess import guess

_SAMPLE_CELLS = 20_000_000


def write_config(spark: SparkSession, data: str, path: Path, encoding: str) -> None:
    given = Input(time="time", target="target", encoding=encoding)
    source = open_source(spark, data, "history", (), given)
    frame = source.frame.drop(BROKEN)
    with spark_faults(f"Cannot read {data}"):
        sample = to_arrow(frame.limit(_SAMPLE_CELLS // len(frame.columns))).to_pandas()
    found, files = guess(sample), {"history": redact(data)}
    if not is_uri(data) and not is_catalog_name(data):
        plans = [plan for plan in sorted(Path(data).parent.glob("plan.*")) if plan != Path(data)]
        paths = dict(zip(("history", "plan"), [Path(data), *plans], strict=False))
        files = {key: os.path.relpath(each, path.absolute().parent) for key, each in paths.items()}
    found.input = files | found.input | ({"encoding": encoding} if encoding != "UTF-8" else {})
    lines = ["input:", *(f"  {line}" for line in _lines(found.input, Input, found.doubts))]
    lines += _lines(found.rest, Config, found.doubts)
    with path.open("x", encoding="utf-8") as file:
        file.write("\n".join([*lines, ""]))


def _lines(values: dict[str, Any], section: type[Section], doubts: dict[str, str]) -> list[str]:
    meanings = {name: said.split(". ")[0].rstrip(".") for name, _, said in settings(section)}
    lines = []
    for key in [*values, *(key for key in doubts if key in meanings and key not in values)]:
        flow = yaml.safe_dump(
            [values.get(key)], default_flow_style=True, allow_unicode=True, width=10**6
        )
        unset = values.get(key) is None
        setting = f"# {key}:" if unset else f"{key}: {flow.strip()[1:-1]}"
        comment = " ".join(f"Unsure: {doubts[key]}".split()) if key in doubts else meanings[key]
        lines.append(f"{setting:34}  # {comment}")
    return lines
