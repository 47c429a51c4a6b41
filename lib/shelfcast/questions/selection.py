"""A series or a total, as a user names it."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

from pyspark.sql import Column
from pyspark.sql import functions as F

from shelfcast.config.input import Input
from shelfcast.errors import InputError, suggest

BLANK = "(none)"
"""Stands for an attribute that a series lacks."""


def as_text(column: Column) -> Column:
    return F.coalesce(column.cast("string"), F.lit(BLANK))


@dataclass(frozen=True)
class Selection:
    given: Input
    values: Mapping[str, str]
    """By our names for the keys and attributes. With none, it is the total of all series."""

    @classmethod
    def of(cls, given: Input, keys: Sequence[object], named: Mapping[str, object]) -> Self:
        """From the first keys in the config's order, and any keys or attributes by name."""
        if len(keys) > len(given.keys):
            raise InputError(f"Name a series by its {', '.join(given.keys) or 'no keys'}.")
        ours = {name: column for column, name in reversed(given.group_columns.items())}
        for name in named:
            if name not in ours:
                raise InputError(f"There is no key or attribute '{name}'. {suggest(name, ours)}")
        values = dict(zip(given.key_columns, keys, strict=False))
        values |= {ours[name]: value for name, value in named.items()}
        return cls(
            given, {name: str(values[name]) for name in given.group_columns if name in values}
        )

    @classmethod
    def of_words(cls, given: Input, words: Sequence[str]) -> Self:
        """From keys in order, and words such as `category=Drinks`."""
        keys, named = [], {}
        for word in words:
            name, equals, value = word.partition("=")
            if equals and name in given.group_columns.values():
                named[name] = value
            else:
                keys.append(word)
        return cls.of(given, keys, named)

    @property
    def is_series(self) -> bool:
        return self.given.key_columns.keys() <= self.values.keys()

    @property
    def named(self) -> dict[str, str]:
        """The values by the user's names."""
        return {self.given.group_columns[name]: value for name, value in self.values.items()}

    @property
    def title(self) -> str:
        if self.is_series and self.given.keys:
            return ", ".join(self.values[key] for key in self.given.key_columns)
        return ", ".join(f"{name} {value}" for name, value in self.named.items()) or "Everything"

    @property
    def test(self) -> Column:
        """For rows that have our columns."""
        tests = [as_text(F.col(name)) == value for name, value in self.values.items()]
        return reduce(operator.and_, tests, F.lit(True))
