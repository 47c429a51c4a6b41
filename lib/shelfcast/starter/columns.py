"""What each column of a sample looks like, by its name and its values."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from shelfcast.data import numbers
from shelfcast.data.dates import TIME_OF_DAY, Ambiguous, read_dates
from shelfcast.errors import InputError


def named(names: Iterable[str], words: str) -> list[str]:
    """The names in which a word starts with one of `words`, ordered as `words` is."""
    spaced = {name: re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower() for name in names}
    found = (n for word in words.split() for n in spaced if re.search(rf"\b{word}", spaced[n]))
    return list(dict.fromkeys(found))


class Column:
    def __init__(self, values: pd.Series) -> None:
        self.codes, distinct = pd.factorize(values)
        """-1 where blank."""
        self.texts = [text.strip() for text in distinct.astype(str)]

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """Rough values, if it holds numbers or flags. The run's own reader is the careful one."""
        texts = pd.Series(self.texts, dtype=object).str.lower()
        digits = texts.str.replace(rf"[{numbers.CURRENCIES}{numbers.SPACES}%]", "", regex=True)
        points = digits.str.replace(r"[.,](?=.*[.,])", "", regex=True).str.replace(",", ".")
        values = pd.to_numeric(points, errors="coerce").fillna(texts.map(numbers.FLAGS))
        sound = values.notna() | texts.isin(numbers.BLANKS)
        return np.append(values, np.nan)[self.codes] if len(self) and sound.mean() > 0.95 else None

    @cached_property
    def times(self) -> list | Ambiguous | None:
        """Its distinct days or period numbers, or the reason why they can be read in two ways."""
        if not len(self):
            return None
        try:
            for texts in (self.texts[:50], self.texts):
                days = dict.fromkeys((re.sub(TIME_OF_DAY, "", text) for text in texts), 1)
                found = _read(days)
        except InputError:
            return None
        return found

    @property
    def days(self) -> np.ndarray | None:
        """For each distinct value, its day counted from 1970, if it clearly holds dates."""
        if not isinstance(self.times, list) or not self.dated or len(self.times) < 2:
            return None
        texts = [re.sub(TIME_OF_DAY, "", text) for text in self.texts]
        read = read_dates(dict.fromkeys(texts, 1), "time")
        return np.array([read[text] for text in texts], "M8[D]").astype(int)

    @property
    def ranks(self) -> np.ndarray:
        """Each row's place in time. Where its times cannot tell, the file's order does."""
        if not isinstance(self.times, list) or len(self.times) != len(self):
            return self.codes
        return np.argsort(np.argsort(np.array(self.times)))[self.codes]

    @property
    def dated(self) -> bool:
        return isinstance(self.times, Ambiguous) or not isinstance((self.times or [0])[0], int)


def _read(days: dict[str, int]) -> list | Ambiguous:
    try:
        return list(read_dates(days, "time").values())
    except Ambiguous as doubt:
        return doubt


def combined(columns: Iterable[Column], rows: int) -> np.ndarray:
    """A code for each row's combination of values."""
    codes = np.zeros(rows, np.int64)
    for column in columns:
        codes = pd.factorize(codes * (len(column) + 1) + column.codes + 1)[0]
    return codes
