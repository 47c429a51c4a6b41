"""Telling local paths, URIs and catalog names apart, and keeping credentials out of print."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

_FILE_ENDING = re.compile(r"\.(csv|tsv|txt|gz|bz2|parquet|pq|xls[xm]?|delta|json|zip)$", re.I)
_NAME_PART = r"([A-Za-z_]\w*|`[^`]+`)"
_SECRET_WORD = r"[\w.-]*(?:secret|password|passwd|token|credential|access.?key|account.?key)[\w.-]*"
_SECRETS = [
    re.compile(r"(?<=://)[^\s/:@]*:[^\s@]*(?=@)"),  # scheme://user:password@host
    re.compile(r"(?<=\?)[\w-]+=[^\s\"']*"),  # a signed query string
    re.compile(rf"\b{_SECRET_WORD}=[^\s\"',;]+", re.I),  # a setting such as token=...
]


def is_uri(location: str) -> bool:
    return bool(re.match(r"[A-Za-z][\w+.-]+:/", location))


def is_remote(location: str) -> bool:
    return is_uri(location) and not location.startswith("file:")


def is_s3(location: str) -> bool:
    return location.startswith(("s3://", "s3a://", "s3n://"))


def local_path(location: str) -> str:
    """A `file:` URI as a path. Anything else stays as it is."""
    return url2pathname(urlsplit(location).path) if location.startswith("file:") else location


def is_catalog_name(location: str) -> bool:
    dotted = re.fullmatch(rf"{_NAME_PART}(\.{_NAME_PART}){{0,2}}", location)
    # Unity Catalog's names often have hyphens. With fewer parts, such a name is likelier a file's.
    hyphenated = re.fullmatch(r"[A-Za-z_][\w-]*(\.[A-Za-z_][\w-]*){2}", location)
    return bool(dotted or hyphenated) and not _FILE_ENDING.search(location)


def as_sql_name(name: str) -> str:
    """A catalog's name for something, with backquotes around each part that has a hyphen."""
    parts = re.findall(r"`[^`]+`|[^.]+", name)
    return ".".join(f"`{part}`" if "-" in part and part[0] != "`" else part for part in parts)


def is_schema_name(output: object) -> bool:
    """An output `a.b` is a catalog and a schema, unless a folder has that name."""
    dotted = isinstance(output, str) and "." in output and is_catalog_name(output)
    dotted = dotted and bool(re.fullmatch(rf"{_NAME_PART}(\.{_NAME_PART})+", str(output)))
    return dotted and not os.path.isdir(str(output))


def resolve(location: str, folder: Path) -> str:
    """An absolute path, unless `location` is a URI or names a catalog table and no file."""
    path = folder / os.path.expanduser(location)
    if is_uri(location) or (is_catalog_name(location) and not path.exists()):
        return location
    return os.path.abspath(path)


def redact(text: str) -> str:
    for secret in _SECRETS:
        text = secret.sub("***", text)
    return text
