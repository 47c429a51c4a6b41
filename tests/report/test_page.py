from pathlib import Path

import pytest

import shelfcast
from support import config, sales

HOSTILE = "</script><script>document.title='run'</script>"


@pytest.fixture(scope="module")
def result(spark, tmp_path_factory):
    history = sales().replace({"s1": HOSTILE}).assign(promo=lambda f: (f.index % 11 == 0) * 1)
    history = history.rename(columns={"promo": "<b>promo"})
    settings = config(models=["ses", "xgboost"], known=["<b>promo"], backtest={"folds": 1})
    return shelfcast.run(settings, history, output=tmp_path_factory.mktemp("report"), spark=spark)


def test_the_page_is_written_and_can_be_made_again(result):
    page = Path(result.summary["report"]).read_text()
    assert page == result.report() and len(page) < 2e5
    assert HOSTILE not in page and "There is no plan" in page


def test_a_notebook_shows_a_summary_and_any_series(result):
    assert "Forecast 6 series for 7 days" in result._repr_html_()
    lines = {trace.name: trace.y for trace in result.plot("s0", "i1").data}
    assert list(lines["Sales"]) == sales().query("store == 's0' and item == 'i1'")["units"].tolist()
    rows = result.forecasts.where("store = 's0' and item = 'i1'").orderBy("date").toPandas()
    assert list(lines["Forecast"]) == rows["forecast"].tolist()
    with pytest.raises(shelfcast.InputError, match="no series s0, i9"):
        result.plot("s0", "i9")


@pytest.mark.full
@pytest.mark.sail
def test_in_a_browser(result, browser_page):
    page, faults, requests = browser_page
    page.goto(url := Path(result.summary["report"]).as_uri())
    assert page.locator("h2:visible").all_inner_texts()[0] == "Can I trust it?"
    page.locator(".links a", has_text=f"{HOSTILE}, i2").click()
    assert page.locator("h1:visible").all_inner_texts() == [f"{HOSTILE}, i2"]
    assert page.locator(".strip:visible").all_inner_texts() == ["<b>promo"]
    page.go_back()
    assert page.locator("h1:visible").all_inner_texts() == ["Forecast of units"]
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("document.documentElement.scrollWidth <= 390")
    assert (faults, requests) == ([], [url]) and page.title() != "run"
