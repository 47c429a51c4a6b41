import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import shelfcast
from shelfcast.cli import app
from support import delta, ordered


@pytest.fixture
def what_if(spark, shop):
    return lambda plan: shelfcast.what_if(shop.settings, plan, shop.output, spark)


def test_the_runs_own_plan_changes_nothing(what_if, shop):
    found = what_if(shop.plan)
    assert found.series.empty
    assert_allclose(found.totals["units_after"], delta(shop.output, "forecasts")["mean"].sum())


def test_it_gives_what_predict_gives_and_writes_nothing(what_if, shop):
    files = set(shop.output.rglob("*"))
    changed = (shop.plan["store"] == "s1") & (shop.plan["item"] == "i0")
    found = what_if(shop.plan[changed].assign(price=2.8).drop(columns="promo"))
    assert set(shop.output.rglob("*")) == files
    whole = shop.plan.assign(price=shop.plan["price"].mask(changed, 2.8))
    expected = ordered(shop.result.predict(plan=whole).toPandas()).merge(whole)
    both = found.periods.merge(expected)
    assert_allclose(both["units_after"], both["mean"], rtol=1e-4)
    total = found.totals.set_index("level").loc["all"]
    assert total["units_after"] == pytest.approx(expected["mean"].sum())
    assert total["revenue_after"] == pytest.approx((expected["mean"] * expected["price"]).sum())


@pytest.mark.sail
def test_a_price_cut_takes_sales_from_the_rival_alone(what_if, shop):
    cut = shop.plan[shop.plan["item"] == "i0"]
    found = (
        what_if(cut.assign(price=0.8 * cut["price"])).series.groupby("item").sum(numeric_only=True)
    )
    assert list(found.index) == ["i0", "i1"]
    assert_allclose(found["units_after"] / found["units_before"], [0.8**-2, 0.8**0.8], rtol=0.12)


@pytest.mark.sail
@pytest.mark.parametrize("seed", range(3))
def test_a_lower_price_never_lowers_that_periods_forecast(what_if, shop, seed):
    random = np.random.default_rng(seed)
    rows = shop.plan[shop.plan["item"] != "i0"].groupby("item").sample(1, random_state=seed)
    rows = rows.assign(price=rows["price"] * random.uniform(0.7, 0.999, len(rows)))
    found = what_if(rows).periods.merge(rows)
    assert len(found) == 7 and (found["units_after"] >= found["units_before"]).all()


@pytest.mark.sail
def test_the_command_reads_a_row_for_a_whole_kind_and_saves_the_periods(shop, tmp_path):
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(shop.settings))
    (tmp_path / "p.csv").write_text("kind;date;until;promo\ndrinks;14.10.2024;15.10.2024;yes\n")
    files = [str(tmp_path / name) for name in ("c.yaml", "p.csv", "saved.csv")]
    done = CliRunner().invoke(
        app, ["what-if", *files[:2], "-o", str(shop.output), "--save", files[2]]
    )
    assert "The live forecast is as it was" in done.stdout
    saved = pd.read_csv(files[2]).groupby("date").sum(numeric_only=True)
    lifted = saved["units_after"] > 1.25 * saved["units_before"]
    assert list(saved.index[lifted]) == ["2024-10-14", "2024-10-15"]


@pytest.mark.sail
@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"item": "i99"}, "no forecast"),
        ({"price": 0}, "zero or less"),
        ({"date": "2020-01-01"}, "no row within"),
    ],
)
def test_a_plan_that_cannot_be_tried_is_refused(what_if, shop, change, error):
    with pytest.raises(shelfcast.InputError, match=error):
        what_if(shop.plan.head(1).assign(**change))
