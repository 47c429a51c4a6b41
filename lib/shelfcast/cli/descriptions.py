"""Descriptions of the models and the config, taken from the code."""

import textwrap
from typing import Any

from shelfcast.config import Config
from shelfcast.config.described import settings
from shelfcast.errors import InputError, suggest
from shelfcast.models.registry import MODELS


def models_text(only: str | None = None) -> str:
    """Every model with its settings' names, or one model with what each of them means."""
    if only and only not in MODELS:
        raise InputError(f"There is no model '{only}'. {suggest(only, MODELS)}")
    lines = []
    for name in [only] if only else MODELS:
        lines.append(f"{name:16}{MODELS[name].__doc__}")
        rows = [
            (f"{key}={default}" if default else key, said)
            for key, default, said in settings(MODELS[name])
        ]
        if only:
            lines += [f"  {key:24}{said}".rstrip() for key, said in rows]
        else:
            listed = ", ".join(key for key, _ in rows)
            lines += textwrap.wrap(listed, 100, initial_indent=" " * 18, subsequent_indent=" " * 18)
    if not only:
        lines.append(
            "\nAny statsforecast class also works by name, such as AutoCES, with its arguments."
        )
    return "\n".join(lines)


def json_schema() -> dict[str, Any]:
    """With the short forms: one value for a list of one, and a name for a model or a country."""

    def loosened(part: Any) -> Any:
        if isinstance(part, list):
            return [loosened(each) for each in part]
        if not isinstance(part, dict):
            return part
        part = {key: loosened(value) for key, value in part.items()}
        notes = {key: part[key] for key in ("description", "default") if key in part}
        if part.get("type") == "array":
            return notes | {
                "anyOf": [{k: v for k, v in part.items() if k not in notes}, part["items"]]
            }
        if part.get("title") in ("ModelSpec", "Holidays") and "properties" in part:
            return {"anyOf": [part, {"type": "string"}]}
        return part

    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | loosened(
        Config.model_json_schema()
    )
