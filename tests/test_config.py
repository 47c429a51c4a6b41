import re

import pytest
import yaml

from shelfcast import InputError
from shelfcast.config.file import load
from shelfcast.models.registry import build_models
from shelfcast.output.schemas import refuse_clashes
from shelfcast.session.locations import is_schema_name, redact
from support import ROOT, config


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (config() | {"horizen": 3}, "unknown key 'horizen'. Did you mean 'horizon'?"),
        ({"input": {"time": "t", "targt": "y"}, "horizon": 1}, "Did you mean 'target'?"),
        ({"input": {"time": "t", "target": "y"}}, "horizon: this key is required"),
        (config(horizon=0), "horizon: should be greater than or equal to 1, not 0"),
        (config(horizon=10**6), "less than or equal to 10000"),
        (config(quantiles=[10, 90]), "quantiles.0: should be less than 1, not 10"),
        (config(metric="rsme"), "'rmse'"),
        (config(models=["xgbost"]), "Did you mean 'xgboost'?"),
        (config(models=["AutoETZ"]), "Did you mean 'AutoETS'?"),
        (config(models=[{"name": "holt_winters", "from": "x"}]), "Did you mean 'form'?"),
        (config(models=[{"name": "AutoETS", "dampd": True}]), "Did you mean 'damped'?"),
        (config(models=["ses", "ses"]), "'ses' is used twice"),
        (config(models=[{"name": "ses", "tune": 5}]), "no settings to tune"),
        (config(models=[{"name": "xgboost", "scope": "group", "by": "stor"}]), "mean 'store'?"),
        (config(models=[{"name": "mlp", "reuse": "earlier"}]), "backtest would score"),
        (config(models=["elasticity"]), "needs a price"),
        (config(known=["units"]), "'units' is used twice"),
        (config(category="colour"), "must be one of the attributes"),
        (config(keys=["store", "Model"]), "Column 'Model' clashes"),
        (config(time="forecast"), "Column 'forecast' clashes"),
    ],
)
def test_a_faulty_config_is_named(settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        checked = load(settings)
        build_models(checked)
        refuse_clashes(checked)


def test_paths_are_relative_to_the_file_and_overrides_are_yaml(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text(yaml.safe_dump(config(history="sales.csv", plan="main.retail.plan")))
    checked = load(path, ["horizon=14", "backtest.folds=0", "models=[ses, {name: holt}]"])
    assert checked.input.history == str(tmp_path / "sales.csv")
    assert checked.input.plan == "main.retail.plan"
    assert (checked.horizon, checked.backtest.folds) == (14, 0)
    assert [model.label for model in checked.models] == ["ses", "holt"]
    assert load(checked) == checked


def test_quantile_columns_are_percents():
    checked = load(config(quantiles=[0.975, 0.025, 0.1, 0.07, 0.999]))
    assert checked.quantile_columns == ["p2_5", "p7", "p10", "p97_5", "p99_9"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("horizon: 1\nhorizon: 2\n", "'horizon' is repeated"),
        ("horizon: [", "not valid YAML"),
        ("just words", "should be YAML with keys"),
        (BOMB, "too large"),
        ("#" * 1_100_000, "over 1 MB"),
    ],
    ids=["repeat", "syntax", "scalar", "aliases", "size"],
)
def test_a_faulty_file_is_named(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "config.yaml")


@pytest.mark.parametrize("path", sorted((ROOT / "conf" / "examples").glob("*.yaml")), ids=str)
def test_the_example_configs_are_sound(path):
    checked = load(path)
    assert list(build_models(checked)) == [model.label for model in checked.models]


@pytest.mark.parametrize(
    "text",
    [
        "s3a://KEY:hunter2/x@bucket/sales.csv",
        "https://host/sales.csv?sv=1&sig=hunter2",
        "spark.hadoop.fs.s3a.secret.key=hunter2",
        "sc://host:443/;token=hunter2;x=1",
    ],
)
def test_credentials_are_hidden(text):
    assert "hunter2" not in redact(f"Cannot read {text}: no")


def test_ordinary_locations_are_kept():
    assert redact("abfss://box@account/x") == "abfss://box@account/x"
    assert [is_schema_name(n) for n in ("main.retail", "out", "./a.b", "s3a://a.b")] == [
        True,
        False,
        False,
        False,
    ]
