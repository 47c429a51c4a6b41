"""An S3-compatible server on loopback. Sail reaches it as s3://, and local Spark as s3a://."""

import json
import subprocess
import time

import psutil
import pytest
import s3fs
import yaml
from deltalake import DeltaTable

from support import ROOT, SHELFCAST, clean_environment, free_port, kill, quick, sales

pytestmark = pytest.mark.full
SCHEMES = {"sail": "s3", "spark": "s3a"}


@pytest.fixture(scope="module")
def bucket(start, tmp_path_factory):
    """The variables that reach it."""
    installed, folder = ROOT / ".venv" / "seaweedfs", tmp_path_factory.mktemp("s3")
    if not installed.exists():
        fetch = f'source scripts/setup; from_conda_forge seaweedfs "{installed}"'
        subprocess.run(["bash", "-c", fetch], cwd=ROOT, check=True)
    ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
    options = [f"-{name}.port={port}" for name, port in ports.items()]
    options += [f"-{name}.port.grpc={free_port()}" for name in ports]
    options += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}", "-s3.port.iceberg=0"]
    options += ["-master.volumeSizeLimitMB=64", "-master.telemetry=false"]
    keys = {"AWS_ACCESS_KEY_ID": "shop", "AWS_SECRET_ACCESS_KEY": "not-a-secret"}
    start("s3", installed / "bin" / "weed", "server", "-s3", *options, port=ports["s3"], **keys)
    endpoint = f"http://127.0.0.1:{ports['s3']}"
    variables = keys | {"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": "us-east-1"}
    variables |= {"AWS_ALLOW_HTTP": "true", "AWS_EC2_METADATA_DISABLED": "true"}
    files = files_of(variables)
    files.mkdir("shop")
    files.pipe_file("shop/sales.csv", sales().to_csv(index=False).encode())
    with_nanoseconds = sales(days=87).astype({"date": "M8[ns]"})
    files.pipe_file("shop/later.parquet", with_nanoseconds.to_parquet())
    return variables


def files_of(bucket):
    key, secret = bucket["AWS_ACCESS_KEY_ID"], bucket["AWS_SECRET_ACCESS_KEY"]
    options = {"endpoint_url": bucket["AWS_ENDPOINT_URL"], "use_listings_cache": False}
    return s3fs.S3FileSystem(key=key, secret=secret, **options)


@pytest.fixture
def command(bucket, tmp_path):
    """Starts a command on the output shop/out, with one engine."""

    def command(engine, *arguments):
        place = f"{SCHEMES[engine]}://shop"
        (tmp_path / "c.yaml").write_text(yaml.safe_dump(quick(history=f"{place}/sales.csv")))
        words = [word.replace("BUCKET", place) for word in arguments]
        words += [] if "check" in words else ["--output", f"{place}/out"]
        return psutil.Popen(
            [*SHELFCAST, *words, "--engine", engine],
            cwd=tmp_path,
            env=clean_environment(**bucket),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return command


def printed(process, status=0):
    text = process.communicate()[0]
    assert process.returncode == status, text
    return text


def staged(files):
    return [path for path in files.find("shop/out") if "/_stage_" in path and path[-1] != "/"]


def live(bucket):
    rows = DeltaTable("s3://shop/out/forecasts", storage_options=bucket).to_pandas()
    (run_id,) = set(rows["run_id"])
    assert len(rows) == 42
    return run_id


def test_both_engines_run_are_killed_refuse_a_second_writer_roll_back_and_prune(bucket, command):
    files = files_of(bucket)
    printed(command("sail", "run", "c.yaml", "--run-id", "first"))
    assert b"Can I trust it?" in files.cat_file("shop/out/reports/first.html")

    doomed = command("spark", "run", "c.yaml", "--run-id", "doomed")
    while not staged(files):
        assert doomed.poll() is None, printed(doomed)
        time.sleep(0.2)
    assert "one writer at a time" in printed(command("sail", "run", "c.yaml"), status=1)
    kill(doomed)
    assert live(bucket) == "first"

    printed(command("spark", "run", "c.yaml", "--run-id", "second"))
    assert live(bucket) == "second" and not staged(files)
    assert b"Can I trust it?" in files.cat_file("shop/out/reports/second.html")
    runs = json.loads(printed(command("sail", "runs", "--json")))
    assert [run["outcome"] for run in runs] == ["published", "killed", "published"]

    printed(command("sail", "rollback"))
    assert "Deleted 2 runs" in printed(command("sail", "prune", "--keep", "0"))
    assert live(bucket) == "first" and files.ls("shop/out/reports") == [
        "shop/out/reports/first.html"
    ]


@pytest.mark.parametrize("engine", SCHEMES)
def test_parquet_from_pandas_is_read(command, engine):
    seen = printed(
        command(engine, "check", "c.yaml", "--set", "input.history=BUCKET/later.parquet")
    )
    assert "6 series over 87 days" in seen
