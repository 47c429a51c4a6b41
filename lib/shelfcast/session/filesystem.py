"""Listing, reading and removing files wherever Spark keeps them.

Classic Spark lends us its Hadoop file systems, with their credentials. Spark Connect does not, so
there the client must reach the location itself, as it does with Databricks volumes.
"""

from typing import Any, Protocol

from fsspec.core import url_to_fs
from pyspark.sql import SparkSession

from shelfcast.session.differences import is_classic


class FileSystem(Protocol):
    def names(self, folder: str) -> list[str] | None:
        """What a folder holds, or None if there is no such path. A file holds itself."""

    def remove(self, path: str) -> None: ...

    def read(self, path: str) -> bytes: ...

    def write(self, path: str, content: bytes) -> None: ...


def file_system(spark: SparkSession) -> FileSystem:
    return _Hadoop(spark) if is_classic(spark) else _Client()


class _Hadoop:
    def __init__(self, spark: Any) -> None:
        self.path = spark._jvm.org.apache.hadoop.fs.Path
        self.conf = spark._jsparkSession.sessionState().newHadoopConf()

    def _open(self, location: str) -> tuple[Any, Any]:
        path = self.path(location)
        return path.getFileSystem(self.conf), path

    def names(self, folder: str) -> list[str] | None:
        system, path = self._open(folder)
        if not system.exists(path):
            return None
        return [status.getPath().getName() for status in system.listStatus(path)]

    def remove(self, path: str) -> None:
        system, target = self._open(path)
        system.delete(target, True)

    def read(self, path: str) -> bytes:
        system, source = self._open(path)
        stream = system.open(source)
        try:
            return bytes(stream.readAllBytes())
        finally:
            stream.close()

    def write(self, path: str, content: bytes) -> None:
        system, target = self._open(path)
        stream = system.create(target, True)
        try:
            stream.write(content)
        finally:
            stream.close()


class _Client:
    def names(self, folder: str) -> list[str] | None:
        system, path = url_to_fs(folder)
        if not system.exists(path):
            return None
        return [name.rstrip("/").rsplit("/", 1)[-1] for name in system.ls(path, detail=False)]

    def remove(self, path: str) -> None:
        system, target = url_to_fs(path)
        if system.exists(target):
            system.rm(target, recursive=True)

    def read(self, path: str) -> bytes:
        system, source = url_to_fs(path)
        return system.cat_file(source)

    def write(self, path: str, content: bytes) -> None:
        system, target = url_to_fs(path)
        system.makedirs(target.rsplit("/", 1)[0], exist_ok=True)
        system.pipe_file(target, content)
