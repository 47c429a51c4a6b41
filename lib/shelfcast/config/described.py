"""A section's settings in words, taken from the code."""

import json

from shelfcast.config.section import Section


def settings(section: type[Section]) -> list[tuple[str, str, str]]:
    """Each setting's name, default and description."""
    rows = []
    section.model_rebuild()
    for name, field in section.model_fields.items():
        default = field.get_default(call_default_factory=True)
        is_blank = default in (None, (), {}, "") or isinstance(default, Section)
        shown = "" if field.is_required() or is_blank else json.dumps(default).strip('"')
        rows.append((name, shown, _description(section, name)))
    return rows


def _description(section: type[Section], name: str) -> str:
    """A subclass's setting inherits its words."""
    for parent in section.__mro__:
        if issubclass(parent, Section) and name in parent.model_fields:
            parent.model_rebuild()
            if description := parent.model_fields[name].description:
                return description
    return ""
