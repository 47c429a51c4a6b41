"""Delta's JARs for local Spark, fetched from Maven on first use.

Python fetches them, because it trusts the system's certificates where a JDK may not.
"""

import hashlib
import os
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen
from xml.etree import ElementTree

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
    suffix = "" if delta.startswith("4.0.") else f"_{spark}"
    return Artifact("io.delta", f"delta-spark{suffix}_2.13", delta)


def delta_jars() -> Path:
    """A folder of Delta's JARs."""
    if given := os.environ.get("SHELFCAST_JARS"):
        if not any(Path(given).glob("*delta-spark*.jar")):
            raise SetupError(f"SHELFCAST_JARS is {given}, which holds no delta-spark JAR.")
        return Path(given).absolute()
    delta = delta_artifact()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shelfcast"
    folder = cache / "-".join(delta)
    if folder.exists():
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        fetched = Path(scratch, "jars")
        fetched.mkdir()
        try:
            _fetch(delta, fetched)
        except OSError as error:
            raise SetupError(
                f"Cannot fetch {delta}. Set SHELFCAST_MAVEN_REPOSITORY to your mirror, "
                f"or SHELFCAST_JARS to a folder of Delta's JARs.\n{redact(str(error))}"
            ) from None
        if not folder.exists():  # Another process may have been quicker.
            fetched.rename(folder)
    return folder


def _fetch(artifact: Artifact, folder: Path) -> None:
    """Put the artifact's JAR in the folder, with those that it needs."""
    path = folder / f"{artifact.name}.jar"
    if path.exists():
        return
    content = artifact.download("jar")
    if not artifact.download("jar.sha1").decode().startswith(hashlib.sha1(content).hexdigest()):
        raise OSError(f"{path.name} does not match its checksum")
    path.write_bytes(content)
    project = ElementTree.fromstring(artifact.download("pom"))
    for entry in project.iterfind("{*}dependencies/{*}dependency"):
        fields = [entry.findtext(f"{{*}}{tag}", "") for tag in ("groupId", "artifactId", "version")]
        needed = Artifact(*fields)
        at_run_time = entry.findtext("{*}scope", "compile") in ("compile", "runtime")
        if needed.group in _NOT_IN_SPARK and at_run_time:
            _fetch(needed, folder)
