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
