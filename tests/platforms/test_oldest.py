"""The oldest target: Python 3.12, Java 17, Spark 3.5 and Delta 3.3, as in Databricks' 16.4 LTS."""

import json
import subprocess

import numpy as np
import pytest
import yaml

from shelfcast.session.jars import Artifact
from support import ROOT, SHELFCAST, clean_environment, delta, ordered, quick, sales

pytestmark = pytest.mark.full

CORE = [
    "tests/test_pipeline.py::test_backtests_and_metrics_equal_a_pandas_calculation",
    "tests/test_pipeline.py::test_networks_groups_and_tuning_then_a_reused_network",
    "tests/features/test_features.py::test_every_feature_equals_the_obvious_version",
    "tests/data/test_files.py::test_parquet_from_pandas_and_delta",
    "tests/engine",
    "tests/models/test_trees.py",
]
OLDEST = {
    "SHELFCAST_VENV": str(ROOT / ".venv-oldest"),
    "SHELFCAST_ENGINE": "spark",
    "SHELFCAST_PINS": str(ROOT / "conf" / "constraints-oldest.txt"),
}
SET_UP = f"""
    parts="neural dev java" python_version=3.12 java_version=17
    source "{ROOT}/scripts/setup"
"""
IN_OLDEST = ["bash", "-c", SET_UP + 'exec "$@"', "bash"]


def printed(*command, **variables):
    environment = clean_environment(**variables)
    return subprocess.check_output(command, cwd=ROOT, env=environment, text=True).strip()


@pytest.fixture(scope="module", autouse=True)
def installed():
    """PySpark 3.5 imports distutils, which on Python 3.12 only setuptools has."""
    install = 'uv pip install --python "$venv" -c "$pins" pyspark[connect] delta-spark setuptools'
    printed("bash", "-c", SET_UP + install, **OLDEST)
    version = "import pyspark; print(pyspark.__version__)"
    assert printed(*IN_OLDEST, "python", "-c", version, **OLDEST).startswith("3.5.")


def test_the_core_tests_pass():
    command = [*IN_OLDEST, "pytest", "-q", *CORE]
    subprocess.run(command, cwd=ROOT, env=clean_environment(**OLDEST), check=True)


@pytest.fixture
def connect_server(start_connect, tmp_path):
    """Spark 3.5 has Connect in a JAR of its own."""
    connect = tmp_path / "connect.jar"
    connect.write_bytes(Artifact("org.apache.spark", "spark-connect_2.12", "3.5.4").download("jar"))
    find = "from shelfcast.session.jars import delta_jars; print(delta_jars() / '*')"
    jars = printed(*IN_OLDEST, "python", "-c", find, **OLDEST)
    settings = {"spark.driver.extraClassPath": jars, "spark.jars": connect}
    return start_connect(settings, IN_OLDEST, **OLDEST)


def test_an_output_goes_from_spark_4_to_connect_on_3_5_and_on_to_sail(connect_server, tmp_path):
    rows, output = sales(), tmp_path / "out"
    rows.to_csv(tmp_path / "sales.csv", index=False)
    stock = rows[["store", "item"]].drop_duplicates().assign(on_hand=5)
    stock.to_csv(tmp_path / "stock.csv", index=False)
    orders = {"stock": "stock.csv", "lead_time": 1, "service_level": 0.9}
    settings = quick(history="sales.csv", orders=orders)
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(settings))
    common = [tmp_path / "c.yaml", "--output", output, "--json"]

    def live():
        return ordered(delta(output, "forecasts"))["p90"].to_numpy()

    printed(*SHELFCAST, "run", *common, "--engine", "spark")
    on_4 = live()
    remote = OLDEST | {"SPARK_REMOTE": connect_server}
    summary = json.loads(printed(*IN_OLDEST, "shelfcast", "predict", *common, **remote))
    assert summary["outcome"] == "published" and not summary["warnings"]
    assert np.allclose(live(), on_4)
    printed(*SHELFCAST, "predict", *common, "--engine", "sail")
    assert np.allclose(live(), on_4)
    by_run = delta(output, "orders").pivot(index=["store", "item"], columns="run_id")["order"]
    assert by_run.shape == (6, 3) and (by_run.nunique(axis=1) == 1).all()
