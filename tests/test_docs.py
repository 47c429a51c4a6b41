"""The docs name everything that the code has, and their examples run."""

import re
import shlex

import pandas as pd
import pyarrow as pa
import pytest
import yaml
from typer.main import get_command
from typer.testing import CliRunner

from shelfcast.cli import app
from shelfcast.config import Backtest, Config, ModelSpec
from shelfcast.config.described import settings
from shelfcast.config.features import Features, Holidays
from shelfcast.config.file import load
from shelfcast.config.input import Input
from shelfcast.config.planning import LeadTime, LifeCycleRules, Orders
from shelfcast.demo import write_demo
from shelfcast.models.registry import MODELS, build_models
from shelfcast.output import schemas
from support import ROOT, attempt, config, delta, panel, sales

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(name):
    return (ROOT / name).read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def test_the_config_reference_has_every_key_as_the_code_describes_it():
    sections = Config, Input, ModelSpec, Backtest, Features, Holidays
    sections += LeadTime, Orders, LifeCycleRules
    expected = []
    for section in sections:
        for key, default, meaning in settings(section):
            shown = "required" if section.model_fields[key].is_required() else default
            expected.append((key, shown, meaning))
    assert (
        re.findall(r"^\| `(\w+)` \| `?(.*?)`? \| (.*) \|$", text("docs/config.md"), re.M)
        == expected
    )


def test_every_table_column_model_and_command_is_named():
    per_series = schemas.Schemas(load(config()), pa.date32())
    tables = [
        "backtests",
        "series",
        "series_metrics",
        "totals",
        "lead_times",
        "zero_runs",
        "orders",
    ]
    tables += ["overrides", "effects"]
    columns = {name for table in tables for name in per_series.columns(table)} - {"time"}
    columns |= {
        n for each in vars(schemas).values() if isinstance(each, pa.Schema) for n in each.names
    }
    commands = set(get_command(app).commands)
    for page, names in {
        "tables": {*columns, *schemas.RUN_TABLES},
        "methods": set(MODELS),
        "runs": commands,
    }.items():
        assert not names - set(re.findall(r"`([\w-]+)", text(f"docs/{page}.md")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_configs_are_sound(page):
    for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()
    for block in blocks(page.read_text(), "yaml"):
        checked = load(config(attributes=["category"], horizon=28) | (yaml.safe_load(block) or {}))
        if "chronos" not in block:  # It needs an extra.
            assert len(build_models(checked)) == len(checked.models)


def test_the_guides_model_works():
    (source,), names = blocks(text("docs/contributing.md"), "python"), {}
    exec(source, names)
    assert attempt(names["Median"](window=3), panel([9, 1, 50, 2])).point.tolist() == [[2] * 7]


@pytest.mark.full
@pytest.mark.sail
def test_the_readmes_examples(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sales().to_csv("sales.csv", index=False)
    for command in re.findall(
        r"^scripts/shelfcast ((?:init|run|export) [^#\n]*)", text("README.md"), re.M
    ):
        assert CliRunner().invoke(app, shlex.split(command)).exit_code == 0
    assert (
        len(delta("shelfcast-output", "forecasts")) == 6 * 28
        and (tmp_path / "forecast.xlsx").exists()
    )
    (source,), names = blocks(text("README.md"), "python"), {}
    exec(source, names)
    assert names["result"].forecasts.count() == 6 * 14


@pytest.mark.full
@pytest.mark.sail
def test_the_guide_leads_from_a_sales_file_to_orders(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_demo(tmp_path)
    guide, printed = text("docs/guide.md"), ""
    for command in "".join(blocks(guide, "sh")).splitlines():
        words = shlex.split(command)[1:]
        if words[0] == "run":
            with open("shelfcast.yaml", "a") as settings:
                settings.write(*blocks(guide, "yaml"))
        if words[0] != "serve":
            done = CliRunner().invoke(app, words)
            assert done.exit_code == 0, done.output
            printed += done.stdout
    (shown,) = blocks(guide, "text")
    assert set(shown.splitlines()) <= set(printed.splitlines())
    assert pd.read_excel("order.xlsx")["packs"].min() >= 1
