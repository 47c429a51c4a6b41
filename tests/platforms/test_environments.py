import subprocess
import sys

import pytest

from support import ROOT, clean_environment


@pytest.mark.full
def test_the_pretrained_model_in_an_environment_of_its_own():
    script = """
        parts="local pretrained dev"
        source scripts/setup
        python -c "import chronos"
        pytest -q tests/models/test_chronos.py tests/models/test_contract.py -k chronos
    """
    environment = clean_environment(SHELFCAST_VENV=str(ROOT / ".venv-pretrained"))
    subprocess.run(["bash", "-c", script], cwd=ROOT, env=environment, check=True)


def test_compiled_code_is_cached_where_neither_the_package_nor_home_can_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()
    source = "from shelfcast.models.compiled import compiled\n@compiled\ndef two(): return 2\n"
    (tmp_path / "kernel.py").write_text(source + "print(two(), len(two.stats.cache_hits))")
    blocked = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "__pycache__"))
    command, environment = (
        [sys.executable, tmp_path / "kernel.py"],
        clean_environment(**blocked, TMPDIR=str(tmp_path)),
    )
    assert [subprocess.check_output(command, env=environment) for _ in range(2)] == [
        b"2 0\n",
        b"2 1\n",
    ]


@pytest.mark.full
def test_submit_adds_the_users_options_to_its_own(tmp_path):
    (launcher := tmp_path / "bin" / "spark-class").parent.mkdir()
    launcher.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    launcher.chmod(0o755)
    (settings := tmp_path / "my.conf").write_text("# Ours\nspark.submit.deployMode   cluster\n")
    options = [f"--properties-file={settings}", "--jars", "my.jar", "--archives=my.zip", "job.py"]
    environment = clean_environment(SPARK_HOME=str(tmp_path), SHELFCAST_ARCHIVE="hdfs:///e.tgz")
    command = [ROOT / "scripts" / "submit", *options]
    words = subprocess.check_output(command, env=environment, text=True).splitlines()
    assert "hdfs:///e.tgz#environment,my.zip" in words
    jars = words[words.index("--jars") + 1]
    assert "delta-spark" in jars and jars.endswith(",my.jar")
    assert words[-4:] == [
        "spark.pyspark.driver.python=./environment/bin/python",
        "--conf",
        "spark.submit.deployMode=cluster",
        "job.py",
    ]
