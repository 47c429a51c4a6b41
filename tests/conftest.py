import os
import shutil

import pytest
from hypothesis import settings

from shelfcast.session import sail
from shelfcast.session.choice import local_engine
from shelfcast.session.spark import local

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    other_engine = "classic" if local_engine([]) == "sail" else "sail"
    items[:] = [item for item in items if not item.get_closest_marker(other_engine)]
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker(pytest.mark.spark)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """The one session. It is far from UTC, so that a mistake about zones shows."""
    if local_engine([]) == "sail":
        session = sail.embedded()
    else:
        warehouse = str(tmp_path_factory.mktemp("warehouse"))
        session = local({"spark.sql.shuffle.partitions": "2", "spark.sql.warehouse.dir": warehouse})
    session.conf.set("spark.sql.session.timeZone", "America/Los_Angeles")
    yield session
    session.stop()


@pytest.fixture
def browser_page():
    """A page, with the lists of its faults and of its requests."""
    from playwright.sync_api import sync_playwright

    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path and not os.environ.get("CI"):
        pytest.skip("put chromium on PATH, or name it in CHROMIUM")
    with sync_playwright() as driver:
        page, faults, requests = driver.chromium.launch(executable_path=path).new_page(), [], []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: requests.append(request.url))
        yield page, faults, requests
