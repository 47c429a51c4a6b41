"""What all blocks of settings share."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from shelfcast.errors import InputError, suggest

MAX_HORIZON = 10_000
MAX_PERIODS = 200_000

T = TypeVar("T")
# `keys: store` means `keys: [store]`.
Several = Annotated[
    tuple[T, ...], BeforeValidator(lambda v: [v] if isinstance(v, str | int | float) else v)
]
Span = Annotated[int, Field(ge=1, le=MAX_PERIODS)]


class Section(BaseModel):
    """A block of settings, which refuses unknown keys with a suggestion."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or cls.model_config["extra"] == "allow":
            return given
        for key in given:
            if key not in cls.model_fields:
                hint = suggest(key, cls.model_fields) if cls.model_fields else "It takes none."
                raise ValueError(f"unknown key '{key}'. {hint}")
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def parse(cls, given: Any, where: str) -> Self:
        """Validate `given`, with an error that a user can act on."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = "\n".join(f"  {_describe(fault)}" for fault in error.errors())
            raise InputError(f"In {where}:\n{faults}") from None


def _describe(fault: Mapping[str, Any]) -> str:
    path = ".".join(str(part) for part in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "missing":
        message = "this key is required"
    elif fault["type"] != "value_error":
        message = f"{message.replace('Input should', 'should')}, not {fault['input']!r:.60}"
    return f"{path}: {message}" if path else message


def refuse_repeats(names: Iterable[str], what: str) -> None:
    for name, times in Counter(name.casefold() for name in names).items():
        if times > 1:
            raise ValueError(f"'{name}' is used twice as {what}")
