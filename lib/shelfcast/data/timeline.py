"""A run's periods: from the user's time values to period numbers, and back."""

from dataclasses import dataclass
from datetime import timedelta
from itertools import chain
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import DataType

from shelfcast.data.dates import read_dates
from shelfcast.data.periods import Periods
from shelfcast.errors import InputError

# Spreadsheets count days from here. These counts are the years 1968 to 2064.
_DAY_ZERO, _SERIAL_DAYS = np.datetime64("1899-12-30"), (25_000, 60_000)


@dataclass(frozen=True)
class Clock:
    """How a time column's values stand for local times or for period numbers."""

    kind: pa.DataType
    zone: str | None = None
    """For instants: the zone whose days they are counted in."""
    digits: str | None = None
    """For whole numbers that spell dates: their format."""
    serial: bool = False
    """Whether whole numbers are a spreadsheet's count of days."""
    shop_zone: str | None = None
    """For hours, which are counted in UTC: the zone whose clock shoppers keep."""

    def local(self, stamps: np.ndarray) -> np.ndarray:
        """The stamps as a clock in the shop shows them."""
        if not self.shop_zone:
            return stamps
        instants = pd.DatetimeIndex(stamps, tz="UTC").tz_convert(self.shop_zone)
        return instants.tz_localize(None).to_numpy("M8[s]")

    def stamps(self, values: pa.Array, column: str) -> np.ndarray:
        """Local times as datetime64, or period numbers as integers."""
        if pa.types.is_timestamp(values.type) and values.type.tz:
            values = pc.local_timestamp(values.cast(pa.timestamp("us", self.zone or "UTC")))
        if pa.types.is_temporal(values.type):
            return values.to_numpy(zero_copy_only=False).astype("M8[s]")
        numbers = _whole(values, column)
        if self.serial:
            return (_DAY_ZERO + numbers.astype("m8[D]")).astype("M8[s]")
        if not self.digits:
            return numbers
        texts = [str(number) for number in numbers]
        dates = read_dates(dict.fromkeys(texts, 1), column)
        return np.array([dates[text] for text in texts], "M8[s]")

    def values(self, stamps: np.ndarray) -> pa.Array:
        if self.digits:
            stamps = pd.DatetimeIndex(stamps).strftime(self.digits).astype(int).to_numpy()
        elif self.zone:
            local = pa.array(stamps.astype("M8[us]"))
            instants = pc.assume_timezone(
                local, self.zone, ambiguous="earliest", nonexistent="latest"
            )
            return instants.cast(self.kind)
        return pa.array(stamps).cast(self.kind)


def find_clock(values: pa.Array, column: str, zone: str | None, spark_zone: str) -> Clock:
    if pa.types.is_timestamp(values.type) and values.type.tz:
        return Clock(
            values.type, zone or _zone_of(pd.DatetimeIndex(values.to_pandas()), spark_zone)
        )
    if pa.types.is_temporal(values.type):
        return Clock(values.type)
    numbers = _whole(values, column)
    if _SERIAL_DAYS[0] <= numbers.min() and numbers.max() <= _SERIAL_DAYS[1]:
        return Clock(pa.date32(), serial=True)
    texts = [str(number) for number in numbers]
    read = read_dates(dict.fromkeys(texts, 1), column)
    for digits in ("%Y%m%d", "%Y%m", "%G%V"):
        if all(
            not isinstance(day, int) and f"{day:{digits}}" == text for text, day in read.items()
        ):
            return Clock(values.type, digits=digits)
    return Clock(values.type if pa.types.is_integer(values.type) else pa.int64())


def _whole(values: pa.Array, column: str) -> np.ndarray:
    numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if len(odd := numbers[~(np.abs(numbers) < 1e15) | (numbers != np.round(numbers))]):
        hint = "If it is a spreadsheet's serial number, save the column as dates."
        raise InputError(f"Column '{column}' holds {odd[0]}: not a date or a whole number. {hint}")
    return numbers.astype(np.int64)


def _zone_of(instants: pd.DatetimeIndex, spark_zone: str) -> str:
    """The zone in which instants fall on the same time each day, so that no day is lost or doubled.

    Parquet keeps no zone, so the midnights of one place can reach a Spark set to another.
    """
    instants = instants.sort_values()

    def clock_times(zone: str) -> set[int]:
        local = instants.tz_convert(zone)
        return set(local.hour * 3600 + local.minute * 60 + local.second)

    if len(instants) > 1 and (instants[1:] - instants[:-1]).min() < timedelta(hours=22):
        return spark_zone
    near = [spark_zone, "UTC"]
    at_midnight = (zone for zone in near if clock_times(zone) == {0})
    steady = (zone for zone in near if len(clock_times(zone)) == 1)
    elsewhere = (zone for zone in sorted(available_timezones()) if clock_times(zone) == {0})
    return next(chain(at_midnight, elsewhere, steady), spark_zone)


@dataclass(frozen=True)
class Start:
    """What a run's period 0 is."""

    periods: Periods
    first: int


@dataclass(frozen=True)
class Timeline:
    """Period 0 is the first of the history, `origin` its last, and `horizon` more follow."""

    periods: Periods
    clock: Clock
    first: int
    length: int
    horizon: int
    seasons: tuple[int, ...]
    written: tuple[str, ...] = ()
    """The history's dates as text, if they might be day first or month first."""

    @property
    def start(self) -> Start:
        return Start(self.periods, self.first)

    @property
    def origin(self) -> int:
        return self.length - 1

    @property
    def end(self) -> int:
        return self.length + self.horizon

    @property
    def dated(self) -> bool:
        return self.periods.unit != "number"

    @property
    def spark_type(self) -> DataType:
        return from_arrow_type(self.clock.kind, prefer_timestamp_ntz=True)

    def index(self, stamps: np.ndarray) -> np.ndarray:
        return self.periods.index(stamps) - self.first

    def stamps(self, periods: np.ndarray | None = None) -> np.ndarray:
        return self.periods.labels(
            self.first + (np.arange(self.end) if periods is None else periods)
        )

    def labels(self, periods: np.ndarray | None = None) -> pa.Array:
        """Periods, by default all, in the type of the user's time column."""
        return self.clock.values(self.stamps(periods))

    def names(self, periods: np.ndarray | None = None) -> list[str]:
        """Periods as text."""
        unit = "M8[m]" if self.periods.unit == "hour" else "M8[D]"
        return self.stamps(periods).astype(unit if self.dated else int).astype(str).tolist()

    def name(self, period: int) -> str:
        return self.names(np.array([period]))[0]
