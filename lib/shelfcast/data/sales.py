"""The checked history and plan, with each row placed in a period."""

import re
from calendar import FRIDAY
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import TimestampNTZType, TimestampType

from shelfcast.config import Config
from shelfcast.config.input import Input
from shelfcast.config.section import MAX_PERIODS
from shelfcast.data import periods
from shelfcast.data.attributes import spelt_like
from shelfcast.data.dates import read_dates
from shelfcast.data.fiscal import FiscalPeriods, fiscal_periods
from shelfcast.data.frames import any_of, union_padded
from shelfcast.data.plans import is_wide, spelt_out
from shelfcast.data.predecessors import with_inherited, without_inherited
from shelfcast.data.read import Reader
from shelfcast.data.scopes import UNTIL, blank_key_notes, given_as, lacks_a_key
from shelfcast.data.sources import Source, TableLike, spark_faults
from shelfcast.data.timeline import Start, Timeline, find_clock
from shelfcast.errors import InputError, count
from shelfcast.session.arrow import from_arrow, to_arrow

MAX_VALUE = 1e18
MAX_RANGES = 2_000_000
_MOST_LISTED = 10_000


@dataclass(frozen=True)
class Sales:
    rows: DataFrame
    """Our columns, with `period` and `planned`. Planned rows lie after the origin."""
    timeline: Timeline
    periods: int
    """How many the history spans. An earlier fit may have started the timeline before them."""
    planned: bool
    plan_expired: bool
    """Whether the plan has rows, and all are dated before the horizon."""
    version: str
    warnings: tuple[str, ...]
    days: np.ndarray | None
    """If periods are summed from days that may be unknown: each one's days, by weekday."""
    dated_ahead: list[dict[str, Any]]
    """The keys, `period` and `y` of rows that are left out, as mistyped to after the origin."""


def read_sales(
    reader: Reader,
    config: Config,
    history: TableLike | None = None,
    plan: TableLike | None = None,
    as_of: str | None = None,
    start: Start | None = None,
) -> Sales:
    given = config.input
    history = given.history if history is None else history
    plan = given.plan if plan is None else plan
    if history is None:
        raise InputError("There is no history. Set `input.history`, or pass a frame.")
    source = reader.history(history)
    survey = _Survey.of(source, given)
    timeline, stamps, ahead, warnings = _lay_out(survey, config, as_of, start)
    written = sorted(day for day in reader.days if not re.match(r"\d{4}", day))
    timeline = replace(timeline, written=tuple(written))
    period = timeline.index(stamps)
    day, days = _days(stamps, timeline) if given.gaps == "unknown" else (None, None)
    # Rows after the last sale can only be a plan. A part period or a backfill's future is not one.
    used = (period < timeline.length) | ((survey.sold == 0) & (as_of is None))
    rows = survey.placed(period, used & (period >= 0) & (period < timeline.end), day)
    has_plan = plan is not None or bool((used & (period >= timeline.length)).any())
    if given.ahead_columns and not has_plan:
        warnings.append(
            f"There is no plan for {', '.join(given.ahead_columns.values())}. The forecast assumes "
            "regular prices, and ordinary periods."
        )
    dated_ahead = []
    if ahead.any():
        mistyped = survey.placed(period, ahead).select(*given.key_columns, "period", "y")
        dated_ahead = to_arrow(mistyped.limit(_MOST_LISTED)).to_pylist()
    span = timeline.length - int(period[used & (period >= 0)].min())
    version, notes = source.version, tuple(warnings)
    sales = Sales(rows, timeline, span, has_plan, False, version, notes, days, dated_ahead)
    if plan is not None:
        sales = _and_planned(sales, reader, plan)
    return _finished(sales, config)


def shrinkage(sales: Sales, earlier_periods: int) -> str | None:
    """What is wrong, if the history is so much shorter than before that it may be one load."""
    if sales.periods >= earlier_periods / 4:
        return None
    now = count(sales.periods, sales.timeline.periods.name)
    return f"the history has only {now}, where it had {earlier_periods:,}. Give all of it"


def with_plan(sales: Sales, reader: Reader, config: Config, plan: TableLike) -> Sales:
    """The same history with another plan."""
    history = without_inherited(sales.rows).where(~F.col("planned")).drop("planned")
    return _finished(_and_planned(replace(sales, rows=history), reader, plan), config)


def _and_planned(sales: Sales, reader: Reader, plan: TableLike) -> Sales:
    timeline = sales.timeline
    source = reader.beside(timeline).plan(plan, sales.rows)
    attributes = list(reader.given.attribute_columns)
    source = replace(source, frame=spelt_like(source.frame, sales.rows, attributes))
    planned, past, notes = planned_rows(source, sales.rows, reader, timeline)
    return replace(
        sales,
        rows=union_padded(sales.rows, planned),
        planned=True,
        plan_expired=bool(past.any() and past.all()),
        warnings=(*sales.warnings, *notes),
    )


def planned_rows(
    source: Source, known: DataFrame, reader: Reader, timeline: Timeline
) -> tuple[DataFrame, np.ndarray, list[str]]:
    """A plan's rows within the horizon, which of its times have passed, and any warnings."""
    given = reader.given
    survey = _Survey.of(_by_their_ends(source), given)
    period = _periods(survey, given, timeline)
    past, notes = period <= timeline.origin, []
    if past.any():
        first, last = timeline.names(np.array([period.min(), period[past].max()]))
        rows = count(survey.rows[past].sum(), "row")
        notes.append(f"The plan has {rows} from {first} to {last}, before the horizon.")
    planned = survey.placed(period, ~past & (period < timeline.end))
    if source.frame.where(is_wide(given)).isEmpty():
        return (
            planned.drop("time", "start", UNTIL, *map(given_as, given.group_columns)),
            past,
            notes,
        )
    if source.unused:
        notes.append(f"The plan has columns that are not read: {', '.join(source.unused)}.")
    notes += blank_key_notes(source, given)
    wide = with_ranges(replace(source, frame=source.frame.where(is_wide(given))), given, timeline)
    plain = planned.where(~is_wide(given))
    return spelt_out(wide, plain, known, reader, timeline, source.name), past, notes


def _by_their_ends(source: Source) -> Source:
    """With `start` for the time as given, and with the end of each range as `time`."""
    end = F.when(F.col("time").isNotNull(), F.coalesce(UNTIL, "time"))
    return replace(source, frame=source.frame.withColumns({"start": F.col("time"), "time": end}))


def with_ranges(source: Source, given: Input, timeline: Timeline) -> DataFrame:
    """The rows of a table that has `until`, each with its first `period` and its `last`."""
    for row in source.frame.where(F.col(UNTIL) < F.col("time")).take(1):
        raise InputError(f"{source.name} has a row from {row.time} until {row[UNTIL]}, before it.")
    ends = with_periods(_by_their_ends(source), given, timeline).withColumnRenamed("period", "last")
    # By way of the driver, since Spark Connect refuses a query that is nested much deeper.
    rows = to_arrow(ends.drop("time").withColumnRenamed("start", "time").limit(MAX_RANGES + 1))
    if len(rows) > MAX_RANGES:
        raise InputError(
            f"{source.name} has over {MAX_RANGES:,} rows for several series or periods."
        )
    starts = from_arrow(ends.sparkSession, rows)
    return with_periods(replace(source, frame=starts), given, timeline)


def with_periods(source: Source, given: Input, timeline: Timeline) -> DataFrame:
    """The rows of a table that has the time, each with its `period`."""
    survey = _Survey.of(source, given)
    period = _periods(survey, given, timeline)
    if len(period) and timeline.periods.name == "week":
        _refuse_days_within_weeks(_stamps(survey, given, timeline), period, timeline, source.name)
    return survey.placed(period, np.ones(len(period), bool))


def _refuse_days_within_weeks(
    stamps: np.ndarray, period: np.ndarray, timeline: Timeline, name: str
) -> None:
    """A week that is dated near a weekend may as well end on that day as begin on it."""
    days, labels = stamps.astype("M8[D]"), timeline.stamps(period).astype("M8[D]")
    label = labels[0].item()
    if label.weekday() >= FRIDAY and (within := days[days != labels]).size:
        raise InputError(
            f"{name} has the date {within.min()}, and the history's weeks are dated {label:%A}, "
            f"which may be their first day or their last. Give the {label:%A} that is meant."
        )


def _periods(survey: "_Survey", given: Input, timeline: Timeline) -> np.ndarray:
    if not len(survey.times):
        return np.zeros(0, int)
    return timeline.index(_stamps(survey, given, timeline))


def _stamps(survey: "_Survey", given: Input, timeline: Timeline) -> np.ndarray:
    stamps = timeline.clock.stamps(survey.times, given.time)
    if timeline.dated and stamps.dtype.kind != "M":  # They may be a spreadsheet's serial dates.
        stamps = find_clock(survey.times, given.time, None, "UTC").stamps(survey.times, given.time)
    if (stamps.dtype.kind == "M") != timeline.dated:
        name = survey.source.name
        raise InputError(f"In {name}, '{given.time}' is not the history's kind of time.")
    return stamps


def _finished(sales: Sales, config: Config) -> Sales:
    ahead = F.col("period") > sales.timeline.origin
    return replace(sales, rows=with_inherited(sales.rows, config).withColumn("planned", ahead))


def _days(stamps: np.ndarray, timeline: Timeline) -> tuple[np.ndarray | None, np.ndarray | None]:
    """If rows are summed from days or weeks: each stamp's number, and what each period holds."""
    if not timeline.dated:
        return None, None
    try:
        own = periods.infer(stamps[timeline.index(stamps) >= 0].astype("M8[D]").astype("M8[s]"))
    except InputError:
        own = periods.Periods("day")
    if 1.5 * own.days > timeline.periods.days:
        return None, None
    days = periods.days_by_weekday(own, timeline.periods, timeline.first, timeline.length)
    return own.index(stamps), days


@dataclass(frozen=True)
class _Survey:
    """A table's distinct times, with the rows at each."""

    source: Source
    slots: pa.Array
    times: pa.Array
    rows: np.ndarray
    sold: np.ndarray
    """How many of the rows have a value for the target."""
    sales: np.ndarray

    @classmethod
    def of(cls, source: Source, given: Input) -> "_Survey":
        frame, faults = source.frame, _faults(source.frame, given)
        target = F.col("y") if "y" in frame.columns else F.lit(None).cast("double")
        counts = frame.groupBy(_slot(frame).alias("slot")).agg(
            F.max("time").alias("time"),
            F.count("*").alias("rows"),
            F.count(target).alias("sold"),
            F.coalesce(F.sum(target), F.lit(0.0)).alias("sales"),
            F.count_if(any_of(faults.values())).alias("faulty"),
        )
        with spark_faults(f"Cannot read {source.name}"):
            found = to_arrow(counts.limit(5 * MAX_PERIODS)).combine_chunks()
        if found.num_rows == 5 * MAX_PERIODS:
            raise InputError(f"Column '{given.time}' has a million distinct times, or more.")
        if found["faulty"].to_numpy().any():
            raise _first_fault(source, faults, given)
        slots, times = (found[name].combine_chunks() for name in ("slot", "time"))
        return cls(
            source, slots, times, *(found[name].to_numpy() for name in ("rows", "sold", "sales"))
        )

    def placed(
        self, period: np.ndarray, used: np.ndarray, day: np.ndarray | None = None
    ) -> DataFrame:
        """The rows at the `used` times, with their `period` and perhaps their `day`."""
        frame = self.source.frame
        columns = {"slot": self.slots, "period": period * used}
        lookup = pa.table(columns if day is None else columns | {"day": day}).filter(used)
        lookup = lookup.set_column(1, "period", lookup["period"].cast(pa.int32()))
        known = F.broadcast(from_arrow(frame.sparkSession, lookup))
        return frame.withColumn("slot", _slot(frame)).join(known, "slot").drop("slot")


def _slot(frame: DataFrame) -> Column:
    """Times are surveyed by the quarter hour, which no period and no zone's midnight cuts."""
    kind, time = frame.schema["time"].dataType, F.col("time")
    if isinstance(kind, TimestampType):
        return F.floor(F.unix_seconds(time) / 900)
    if isinstance(kind, TimestampNTZType):
        return F.unix_date(time.cast("date")).cast("long") * 24 + F.hour(time)
    return time


def _faults(frame: DataFrame, given: Input) -> dict[str, Column]:
    needed = {"time": given.time} | given.key_columns
    faults = {f"no value in column '{name}'": F.col(ours).isNull() for ours, name in needed.items()}
    for ours, name in given.key_columns.items():
        if given_as(ours) in frame.columns:  # It may be blank, but not of another type.
            faults[f"no value in column '{name}'"] &= ~lacks_a_key(given)
    types = dict(frame.dtypes)
    for ours, name in ({"y": given.target} | given.ahead_columns).items():
        if types.get(ours) == "double":
            faults[f"an infinite or vast value in column '{name}'"] = F.abs(ours) > MAX_VALUE
    return faults


def _first_fault(source: Source, faults: dict[str, Column], given: Input) -> InputError:
    counts = source.frame.agg(*(F.count_if(test) for test in faults.values())).collect()[0]
    what, rows = next(pair for pair in zip(faults, counts, strict=True) if pair[1])
    example = _example(source.frame.where(faults[what]), given)
    return InputError(f"{source.name} has {count(rows, 'row')} with {what}, such as {example}.")


def _example(rows: DataFrame, given: Input) -> str:
    names = given.key_columns | {"time": given.time, "y": given.target}
    names = {ours: name for ours, name in names.items() if ours in rows.columns}
    row = rows.select(*(F.col(ours).cast("string") for ours in names)).take(1)[0]
    return ", ".join(f"{name}={row[ours] or ''}" for ours, name in names.items())


def _lay_out(
    survey: _Survey, config: Config, as_of: str | None, start: Start | None
) -> tuple[Timeline, np.ndarray, np.ndarray, list[str]]:
    """The timeline, the stamp of each surveyed time, which are mistyped, and any warnings."""
    given, source = config.input, survey.source
    if not survey.sold.any():
        after = " after `input.filter`" if given.filter else ""
        raise InputError(f"{source.name} has no rows with a value for '{given.target}'{after}.")
    spark_zone = str(source.frame.sparkSession.conf.get("spark.sql.session.timeZone"))
    clock = find_clock(survey.times, given.time, given.timezone, spark_zone)
    stamps = clock.stamps(survey.times, given.time)
    seen = np.ones(len(stamps), bool) if as_of is None else _up_to(stamps, as_of)
    if not (sold := seen & (survey.sold > 0)).any():
        raise InputError(f"{source.name} has no sales on or before {as_of}.")
    _refuse_stray(survey, stamps, sold, given)
    ahead = np.zeros(len(stamps), bool)
    if {"rule": "date_ahead"} not in given.confirmed:
        ahead[sold] = periods.thin_tail(stamps[sold], survey.rows[sold])
    seen, sold = seen & ~ahead, sold & ~ahead
    calendar: periods.Periods | None = None
    if config.frequency in (None, "month", "quarter"):
        calendar = fiscal_periods(stamps[sold], survey.sales[sold])
    if calendar is None or (config.frequency == "quarter" and calendar.seasons != (4,)):
        calendar = periods.infer(stamps[seen], config.frequency)
    if clock.zone and calendar.unit == "hour":  # Local hours repeat or vanish when clocks change.
        clock = replace(clock, zone="UTC", shop_zone=clock.zone)
        stamps = clock.stamps(survey.times, given.time)
        calendar = periods.infer(stamps[seen], config.frequency)
    first, last = periods.whole_range(calendar, stamps[sold], survey.rows[sold])
    if start and start.periods == calendar and start.first <= last:
        seen &= calendar.index(stamps) >= first  # A part period is left out, as in any run.
        first = start.first
    if last - first >= MAX_PERIODS:
        raise InputError(
            f"The history spans {count(last - first + 1, calendar.name)}. The limit is "
            f"{MAX_PERIODS:,}. Name a coarser `frequency`, or shorten it with `input.filter`."
        )
    seasons = config.season or calendar.seasons
    if calendar.unit == "number":
        seasons = config.season or periods.SEASONS.get(config.frequency or "", seasons)
    timeline = Timeline(calendar, clock, first, last - first + 1, config.horizon, seasons)
    warnings = []
    if not timeline.dated and not config.season and not config.frequency:
        warnings.append(f"'{given.time}' holds period numbers, which show no season. Set `season`.")
    if isinstance(calendar, FiscalPeriods) and not calendar.new_year:
        warnings.append("The fiscal periods show no year of 53 weeks, so the forecast has none.")
    if calendar.index(stamps[sold]).max() > last:
        warnings.append(
            f"The last {calendar.name} is incomplete. It is left out of the history, "
            f"and the forecast starts with it, at {timeline.name(timeline.length)}."
        )
    before_all = calendar.starts(np.array([first - 1]))
    return timeline, np.where(seen | ahead, stamps, before_all), ahead, warnings


def _up_to(stamps: np.ndarray, as_of: str) -> np.ndarray:
    """Which stamps are no later than the end of a day, or than a period number."""
    (limit,) = read_dates({as_of: 1}, "--as-of").values()
    if isinstance(limit, int) != (stamps.dtype.kind != "M"):
        raise InputError(f"--as-of {as_of} is not the kind of time that the history has.")
    if isinstance(limit, int):
        return stamps <= limit
    return stamps.astype("M8[D]") <= np.datetime64(limit)


def _refuse_stray(survey: _Survey, stamps: np.ndarray, sold: np.ndarray, given: Input) -> None:
    position = periods.stray(stamps[sold], survey.rows[sold])
    if position is not None:
        frame, slot = survey.source.frame, survey.slots.filter(sold)[position].as_py()
        example = _example(frame.where(_slot(frame) == F.lit(slot)), given)
        raise InputError(
            f"{survey.source.name} has a row dated far from all the others: {example}. "
            "Correct it, or leave it out with `input.filter`."
        )
