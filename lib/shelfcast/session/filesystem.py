"""Listing, reading and removing files wherever Spark keeps them.

Classic Spark lends us its Hadoop file systems, with their credentials. Spark Connect does not, so
there the client must reach the location itself, as it does with Databricks volumes.
"""

import os
from posixpath import basename
from typing import IO, Any, Protocol

import fsspec
from pyspark.sql import SparkSession

from shelfcast.errors import InputError, MissingExtra
from shelfcast.session.differences import is_classic
from shelfcast.session.locations import is_remote, is_s3, local_path


class FileSystem(Protocol):
    def names(self, folder: str) -> list[str] | None:
        """What a folder holds, or None if there is no such path. A file holds itself."""

    def remove(self, path: str) -> None: ...

    def read(self, path: str) -> bytes: ...

    def write(self, path: str, content: bytes) -> None: ...


def file_system(spark: SparkSession) -> FileSystem:
    return _Hadoop(spark) if is_classic(spark) else _Client()


def client_files(location: str) -> list[str]:
    """A file, a folder's files or those that match a pattern, as this process finds them."""
    system, path = locate(location)
    found = []
    for match in [path] if system.exists(path) else sorted(system.glob(path)):
        if system.isdir(match):  # Spark leaves out the same hidden files.
            listed = sorted(system.ls(match, detail=False))
            found += [each for each in listed if basename(each)[:1] not in "._"]
        else:
            found.append(match)
    files = filter(system.isfile, found)
    return list(map(system.unstrip_protocol, files) if is_remote(location) else files)


def open_on_client(location: str) -> IO[bytes]:
    system, path = locate(location)
    return system.open(path)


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
        system, path = locate(folder)
        if not system.exists(path):
            return None
        return [name.rstrip("/").rsplit("/", 1)[-1] for name in system.ls(path, detail=False)]

    def remove(self, path: str) -> None:
        system, target = locate(path)
        if system.exists(target):
            system.rm(target, recursive=True)

    def read(self, path: str) -> bytes:
        system, source = locate(path)
        return system.cat_file(source)

    def write(self, path: str, content: bytes) -> None:
        system, target = locate(path)
        if not is_s3(path):  # It has no folders.
            system.makedirs(target.rsplit("/", 1)[0], exist_ok=True)
        system.pipe_file(target, content)


def locate(location: str) -> tuple[Any, str]:
    """The engine writes behind fsspec's back, so its lists of files must not be kept."""
    if not is_remote(location):
        return fsspec.filesystem("file"), os.path.abspath(local_path(location))
    try:
        return fsspec.core.url_to_fs(location, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        if is_s3(location):
            raise MissingExtra("s3", "Reading S3 without Spark's own file systems") from None
        raise InputError(f"This process cannot reach {location}: {error}") from None
