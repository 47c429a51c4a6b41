import html
import re
import subprocess
from contextlib import suppress
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import psutil
import pytest

import shelfcast
from shelfcast.explorer.server import application
from shelfcast.output.store import open_store
from support import SHELFCAST, clean_environment, config, delta, kill, quick, sales

SECRET = "a-secret-for-the-tests"
HOSTILE = "<script>document.title='run'</script>&"


@pytest.fixture(scope="module")
def output(spark, tmp_path_factory):
    """Two runs, a week apart."""
    rows = sales(3, 3, days=126)
    rows["store"] = rows["store"].map({"s0": 4, "s1": 24, "s2": 92})
    rows["item"] = rows["item"].map({"i0": "92", "i1": "4", "i2": HOSTILE})
    day, cut = rows.index % 126, np.random.default_rng(0).random(len(rows)) < 0.2
    rows = rows.assign(kind=np.where(rows["item"] == "4", "tea", "cake"), list_price=2.0)
    rows = rows.assign(price=np.where(cut, 1.6, 2), holiday=(day % 30 == 5) * 1)
    rows["units"] = (rows["units"] * np.where(cut, 1.5, 1)).round()
    rows.loc[100, "units"] = 5_000_000_000
    roles = {
        "price": "price",
        "base_price": "list_price",
        "known": ["holiday"],
        "attributes": ["kind"],
    }
    settings = config(14, **roles, models=["drivers"], backtest={"folds": 1})
    folder = tmp_path_factory.mktemp("explored")
    for origin in (105, 112):
        plan = rows[day >= origin].drop(columns="units")
        shelfcast.run(settings, rows[day < origin], plan, folder, spark)
    return folder


def client(spark, folder):
    browser = application(open_store(spark, folder), SECRET, []).test_client()

    def get(path, **more):
        response = browser.get(f"/{SECRET}/{path}", **more)
        return get(response.location) if response.location else response

    return get


def words(response):
    text = re.sub(r"<style>.*?</style>|<[^>]*>", " ", response.text, flags=re.S)
    return " ".join(html.unescape(text).split())


@pytest.fixture(scope="module")
def get(spark, output):
    return client(spark, output)


def test_a_series_shows_its_tables_figures_and_its_marks(get, output):
    shown = words(get("view?store=4&item=92"))
    rows = delta(output, "forecasts").query("store == 4 and item == '92'").sort_values("date")
    assert f"The forecast is {rows['mean'].sum():.0f} over 14 days" in shown
    first = rows.iloc[0]
    assert (
        f"{first['date']} {first['mean']:.1f} {first['p10']:.0f} {first['p90']:.0f}".replace(
            ".0 ", " "
        )
        in shown
    )
    for part in ("Price cut", "holiday", "Set aside by the audit", "Earlier forecasts", "last run"):
        assert part in shown


@pytest.mark.sail
def test_the_first_screen_and_a_total(get, output):
    forecasts, home = delta(output, "forecasts"), words(get(""))
    assert f"The forecast is {forecasts['mean'].sum():,.0f} over 14 days" in home
    assert "7 days that the last run also covered" in home and "in earlier published" in home
    cakes = forecasts.query("store == 24 and item != '4'")["mean"].sum()
    assert f"The forecast is {cakes:,.0f} over" in words(get("view?kind=cake&store=24"))
    assert get("view?store=5").status_code == 404
    assert all(
        get(path).status_code == 200 for path in ("models", "runs", "report", "view?_whole=1")
    )


@pytest.mark.sail
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("4, 92", "Part of Everything · store 4 · item 92"),
        ("92 4", "store 92 · item 4"),
        ("TEA", "3 series"),
        ("ca 24", "2 series"),
        ("x", "0 series"),
    ],
)
def test_search_prefers_whole_values_in_the_keys_order(get, query, expected):
    assert expected in words(get("search", query_string={"q": query}))


@pytest.mark.sail
def test_only_the_printed_address_is_answered_and_text_stays_text(spark, output, get):
    browser = application(open_store(spark, output), SECRET, ["shop.example"]).test_client()
    assert [browser.get(path).status_code for path in ("/", "/view", "/wrong/runs")] == [403] * 3
    for host, status in {"elsewhere.example": 400, "shop.example:8050": 200}.items():
        assert browser.get(f"/{SECRET}/runs", headers={"Host": host}).status_code == status
    assert browser.post(f"/{SECRET}/view").status_code == 405
    for path, query in (
        ("view", {"item": HOSTILE}),
        ("search", {"q": HOSTILE}),
        ("view", {"kind": HOSTILE}),
    ):
        response = get(path, query_string=query)
        assert "<script>" not in response.text and HOSTILE in words(response)


def hourly():
    hours = pd.date_range("2024-01-01", periods=24 * 21, freq="h")
    return pd.DataFrame({"date": hours, "units": 5 + hours.hour})


@pytest.mark.sail
@pytest.mark.parametrize(
    ("settings", "history", "expected"),
    [
        (quick(keys=[]), hourly(), "It is untested"),
        (
            quick(backtest={"folds": 2}, totals=[], quantiles=[]),
            sales().assign(date=lambda f: f.index % 84),
            "7 periods",
        ),
        (quick(), sales().iloc[:-1].query("index % 84 < 83 or index < 84"), "was stopped"),
    ],
    ids=["one hourly series", "period numbers", "refused"],
)
def test_odd_runs_have_a_first_screen(spark, tmp_path, settings, history, expected):
    with suppress(shelfcast.InputError):
        shelfcast.run(settings, history, output=tmp_path, spark=spark)
    get = client(spark, tmp_path)
    assert expected in words(get(""))
    assert get("view").status_code == (404 if expected == "was stopped" else 200)


@pytest.mark.full
@pytest.mark.sail
def test_by_mouse_and_by_keyboard(output, browser_page):
    page, faults, requests = browser_page
    command = [*SHELFCAST, "serve", "--port", "0"]
    server = psutil.Popen(
        [*command, "-o", output], stdout=subprocess.PIPE, text=True, env=clean_environment()
    )
    try:
        address = server.stdout.readline().strip()
        listening = [each.laddr for each in server.net_connections() if each.status == "LISTEN"]
        assert listening == [("127.0.0.1", urlsplit(address).port)]
        page.goto(address)
        page.click("#breakdown .tabs >> text=store")
        page.click("#breakdown table >> text='24'")
        expected = delta(output, "forecasts").query("store == 24")["mean"].sum()
        assert f"{expected:,.0f} over 14 days" in page.inner_text(".lead")
        page.go_back()
        assert page.inner_text("[aria-current]") == "store"

        page.goto(address)
        for _ in range(5):
            page.keyboard.press("Tab")
        page.keyboard.type("4, 92")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert page.inner_text("h1") == "4, 92"
        page.focus("[name=_price]")
        page.keyboard.type("1.6")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        now, tried = page.locator("#try tbody td").all_inner_texts()[1:3]
        assert 1.2 < float(tried) / float(now) < 1.6
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert not faults and all(each.startswith(address) for each in requests)
    finally:
        kill(server)
