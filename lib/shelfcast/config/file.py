"""Reading a config from YAML or a dict, with overrides and paths resolved."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from shelfcast.config import Config
from shelfcast.errors import InputError
from shelfcast.session.locations import resolve

MAX_BYTES = 1_000_000
MAX_PARTS = 200_000

ConfigLike = Config | Mapping[str, Any] | str | os.PathLike[str]


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where plain YAML keeps the last one in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"'{key.value}' is repeated", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load(config: ConfigLike, overrides: Iterable[str] = ()) -> Config:
    """A checked config. Each override is `dotted.key=value`, with the value in YAML."""
    if isinstance(config, Config):
        config = config.model_dump(exclude_none=True)
    if isinstance(config, Mapping):
        given, folder, where = dict(config), Path.cwd(), "the config"
    else:
        given, folder, where = _read(Path(config)), Path(config).parent, str(config)
    for override in overrides:
        if not (match := re.fullmatch(r"([\w.]+)=(.*)", override, re.DOTALL)):
            raise InputError(f"--set takes key=value, such as horizon=14, not '{override}'.")
        key, text = match.groups()
        # No YAML value starts as a date format does.
        value = text if text.startswith("%") else _parse(text, f"--set {key}")
        given = _with(given, key.split("."), value)
    return _anchored(Config.parse(_plain(given), where), folder)


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over 1 MB, the limit for a config. Is it the data?")
        given = _parse(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
    if not isinstance(given, dict):
        raise InputError(f"{path} should be YAML with keys such as `input` and `horizon`.")
    return given


def _parse(text: str | bytes, where: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{where} is not valid YAML: {error}") from None


def _with(given: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    section = given if isinstance(given, Mapping) else {}
    return {**section, path[0]: _with(section.get(path[0]), path[1:], value)}


def _plain(given: dict[str, Any]) -> Any:
    """Paths and dates as text. The size is bounded, since YAML aliases can multiply a file."""
    try:
        parts = list(islice(json.JSONEncoder(default=str).iterencode(given), MAX_PARTS))
        return json.loads("".join(parts))
    except (ValueError, TypeError, RecursionError):
        raise InputError("The config is too large, or nests in a way that no config can.") from None


def _anchored(config: Config, folder: Path) -> Config:
    """The config with relative paths taken from `folder`."""
    given, features = config.input, config.features
    paths = {
        "history": given.history and resolve(given.history, folder),
        "plan": given.plan and resolve(given.plan, folder),
        "join": tuple(resolve(table, folder) for table in given.join),
    }
    if isinstance(features.events, str):
        features = features.model_copy(update={"events": resolve(features.events, folder)})
    changes: dict[str, Any] = {"input": given.model_copy(update=paths), "features": features}
    changes["overrides"] = config.overrides and resolve(config.overrides, folder)
    if orders := config.orders:
        tables = {"stock": orders.stock, "receipts": orders.receipts}
        found = {key: table and resolve(table, folder) for key, table in tables.items()}
        changes["orders"] = orders.model_copy(update=found)
    return config.model_copy(update=changes)
