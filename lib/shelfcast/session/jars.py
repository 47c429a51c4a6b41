"""The JARs that local Spark needs for Delta and for S3, fetched from Maven on first use.

Python fetches them, because it trusts the system's certificates where a JDK may not.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen
from xml.etree import ElementTree

import pyspark

from shelfcast.errors import SetupError
from shelfcast.session.locations import redact

_MAVEN_CENTRAL = "https://repo1.maven.org/maven2"
# Spark ships everything else that Delta depends on.
_NOT_IN_SPARK = ("io.delta", "io.unitycatalog")


class Artifact(NamedTuple):
    group: str
    name: str
    version: str

    def __str__(self) -> str:
        return ":".join(self)

    def download(self, ending: str) -> bytes:
        repository = os.environ.get("SHELFCAST_MAVEN_REPOSITORY") or _MAVEN_CENTRAL
        folder = f"{repository.rstrip('/')}/{self.group.replace('.', '/')}/{self.name}"
        address = f"{folder}/{self.version}/{self.name}-{self.version}.{ending}"
        with urlopen(address, timeout=120) as response:
            return response.read()


def delta_artifact() -> Artifact:
    """The Delta build that suits the installed Spark."""
    delta, spark = version("delta-spark"), version("pyspark").rsplit(".", 1)[0]
    if delta.startswith("3."):
        return Artifact("io.delta", "delta-spark_2.12", delta)
    suffix = "" if delta.startswith("4.0.") else f"_{spark}"
    return Artifact("io.delta", f"delta-spark{suffix}_2.13", delta)


def delta_jars() -> Path:
    """A folder of Delta's JARs."""
    if given := os.environ.get("SHELFCAST_JARS"):
        if not any(Path(given).glob("*delta-spark*.jar")):
            raise SetupError(f"SHELFCAST_JARS is {given}, which holds no delta-spark JAR.")
        return Path(given).absolute()
    return _cached(delta_artifact(), _fetch)


def s3_jars() -> Path:
    """A folder of `hadoop-aws`, for Spark's own Hadoop, and of the SDK that it needs."""
    if given := os.environ.get("SHELFCAST_JARS"):
        return Path(given).absolute()
    (client,) = Path(pyspark.__file__).parent.glob("jars/hadoop-client-api-*.jar")
    hadoop = client.stem.removeprefix("hadoop-client-api-")
    return _cached(Artifact("org.apache.hadoop", "hadoop-aws", hadoop), _fetch_with_managed)


def _cached(artifact: Artifact, fetch: Callable[[Artifact, Path], None]) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shelfcast"
    folder = cache / "-".join(artifact)
    if folder.exists():
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        fetched = Path(scratch, "jars")
        fetched.mkdir()
        try:
            fetch(artifact, fetched)
        except OSError as error:
            raise SetupError(
                f"Cannot fetch {artifact}. Set SHELFCAST_MAVEN_REPOSITORY to your mirror, "
                f"or SHELFCAST_JARS to a folder that has its JARs.\n{redact(str(error))}"
            ) from None
        if not folder.exists():  # Another process may have been quicker.
            fetched.rename(folder)
    return folder


def _fetch(artifact: Artifact, folder: Path) -> None:
    """Put the artifact's JAR in the folder, with those that it needs."""
    if (folder / f"{artifact.name}.jar").exists():
        return
    _save(artifact, folder)
    for needed in _dependencies(artifact, "{*}dependencies"):
        if needed.group in _NOT_IN_SPARK:
            _fetch(needed, folder)


def _fetch_with_managed(artifact: Artifact, folder: Path) -> None:
    """The same for a part of Hadoop, whose parent project holds the versions."""
    _save(artifact, folder)
    parent = artifact._replace(name="hadoop-project")
    managed = {
        each[:2]: each for each in _dependencies(parent, "{*}dependencyManagement/{*}dependencies")
    }
    for needed in _dependencies(artifact, "{*}dependencies"):
        if "aws" in needed.group or "amazon" in needed.group:
            _save(managed[needed[:2]], folder)


def _save(artifact: Artifact, folder: Path) -> None:
    content = artifact.download("jar")
    if not artifact.download("jar.sha1").decode().startswith(hashlib.sha1(content).hexdigest()):
        raise OSError(f"{artifact} does not match its checksum")
    (folder / f"{artifact.name}.jar").write_bytes(content)


def _dependencies(artifact: Artifact, section: str) -> Iterator[Artifact]:
    """Those that are needed at run time."""
    project = ElementTree.fromstring(artifact.download("pom"))
    for entry in project.iterfind(f"{section}/{{*}}dependency"):
        group, name, wanted = (
            entry.findtext(f"{{*}}{tag}", "") for tag in ("groupId", "artifactId", "version")
        )
        if wanted.startswith("${"):
            wanted = project.findtext(f"{{*}}properties/{{*}}{wanted[2:-1]}", "")
        if entry.findtext("{*}scope", "compile") in ("compile", "runtime"):
            yield Artifact(group, name, wanted)
