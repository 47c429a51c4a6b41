import runpy

import pytest
import yaml
from databricks.bundles.jobs import ClusterSpec, Job

from support import ROOT


def test_the_bundles_jobs_fit_databricks_own_model_of_its_schema():
    bundle = yaml.safe_load((ROOT / "conf" / "databricks.yml").read_text())
    clusters = [
        bundle["variables"]["cluster"]["default"],
        bundle["targets"]["gpu"]["variables"]["cluster"],
    ]
    assert [ClusterSpec.from_dict(cluster).as_dict() for cluster in clusters] == clusters
    for job in bundle["resources"]["jobs"].values():
        assert Job.from_dict(job).as_dict() == job
        assert (ROOT / "conf" / job["tasks"][0]["spark_python_task"]["python_file"]).exists()


def _case(notebook):
    """The later ones do only what other tests do on Spark."""
    return pytest.param(
        notebook, id=notebook.stem, marks=[pytest.mark.sail] if notebook.name > "2" else []
    )


@pytest.mark.full
@pytest.mark.parametrize("notebook", [_case(path) for path in sorted(ROOT.glob("notebooks/*.py"))])
def test_each_notebook_runs_and_plots(spark, notebook, tmp_path, monkeypatch, capsys):
    for name, value in {"OUTPUT": str(tmp_path), "TRIALS": "2", "EPOCHS": "2"}.items():
        monkeypatch.setenv(f"SHELFCAST_{name}", value)
    assert notebook.read_text().startswith("# Databricks notebook source\n")
    runpy.run_path(str(notebook))
    printed = capsys.readouterr()
    assert (
        "Figure: " in printed.out and "failed" not in printed.err and "could not" not in printed.err
    )
