"""Our dataclasses as JSON and plain arrays. Reading them back runs no code from the table."""

import io
import json
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shelfcast.config.section import Section

_OURS = "shelfcast."


class NotPlainData(Exception):
    """The value holds something that cannot be stored, or the text something that is not ours."""


def encode(value: Any) -> tuple[str, bytes]:
    """JSON, and a NumPy archive of the arrays that it refers to."""
    arrays: list[np.ndarray] = []
    text = json.dumps(_encoded(value, arrays))
    archive = io.BytesIO()
    np.savez(archive, *arrays)
    return text, archive.getvalue()


def decode(text: str, archive: bytes) -> Any:
    with np.load(io.BytesIO(archive), allow_pickle=False) as arrays:
        return _decoded(json.loads(text), [arrays[f"arr_{i}"] for i in range(len(arrays))])


def _encoded(value: Any, arrays: list[np.ndarray]) -> Any:
    """A plain value as it is, and any other as [its kind, its content]."""

    def kept(array: np.ndarray) -> int:
        arrays.append(array)
        return len(arrays) - 1

    def each(mapping: dict[str, Any]) -> dict[str, Any]:
        return {key: _encoded(part, arrays) for key, part in mapping.items()}

    kind = type(value)
    name = f"{kind.__module__}:{kind.__qualname__}"
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if value.dtype != object:
            return ["array", kept(value)]
        case bytes():
            return ["bytes", kept(np.frombuffer(value, np.uint8))]
        case list() | tuple() | frozenset() if kind in (list, tuple, frozenset):
            return [kind.__name__, [_encoded(part, arrays) for part in value]]
        case dict() if all(isinstance(key, str) for key in value):
            return ["dict", each(value)]
        case dict():
            return ["pairs", _encoded(list(value.items()), arrays)]
        case pd.DataFrame():
            return ["frame", each({column: value[column].to_numpy() for column in value})]
        case pa.DataType():
            return ["type", _encoded(pa.schema({"": value}).serialize().to_pybytes(), arrays)]
        case _ if name == "xgboost.core:Booster":
            return ["booster", _encoded(bytes(value.save_raw("ubj")), arrays)]
        case Section() if name.startswith(_OURS):
            return [name, each(value.model_dump(mode="json", exclude_unset=True))]
        case _ if is_dataclass(value) and name.startswith(_OURS):
            return [name, each({part.name: getattr(value, part.name) for part in fields(value)})]
    raise NotPlainData(f"it holds a {kind.__name__}, which is no dataclass of plain values")


def _decoded(encoded: Any, arrays: list[np.ndarray]) -> Any:
    if not isinstance(encoded, list):
        return encoded
    kind, content = encoded
    if isinstance(content, dict):
        content = {key: _decoded(part, arrays) for key, part in content.items()}
    match kind:
        case "array":
            return arrays[content]
        case "bytes":
            return arrays[content].tobytes()
        case "list":
            return [_decoded(part, arrays) for part in content]
        case "tuple":
            return tuple(_decoded(part, arrays) for part in content)
        case "frozenset":
            return frozenset(_decoded(part, arrays) for part in content)
        case "pairs":
            return dict(_decoded(content, arrays))
        case "dict":
            return content
        case "frame":
            return pd.DataFrame(content)
        case "type":
            return pa.ipc.read_schema(pa.py_buffer(_decoded(content, arrays))).types[0]
        case "booster":
            from xgboost import Booster

            return Booster(model_file=bytearray(_decoded(content, arrays)))
    return _our_class(kind)(**content)


def _our_class(name: str) -> type:
    module, _, member = name.partition(":")
    found = getattr(import_module(module), member, None) if module.startswith(_OURS) else None
    is_ours = isinstance(found, type) and found.__module__ == module
    if found is None or not is_ours or not (is_dataclass(found) or issubclass(found, Section)):
        raise NotPlainData(f"it names {name}, which is not a part of a fit")
    return found
