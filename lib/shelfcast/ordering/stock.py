"""Reading the stock and the receipts, and settling each series' terms of ordering."""

from collections.abc import Callable
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from shelfcast.config import Config
from shelfcast.config.planning import ORDER_TERMS, Orders
from shelfcast.data.read import Reader
from shelfcast.data.sales import MAX_VALUE, with_periods
from shelfcast.data.scopes import numbered
from shelfcast.data.timeline import Timeline
from shelfcast.errors import InputError, count
from shelfcast.preparing.prepare import Prepared
from shelfcast.preparing.tally import example_series
from shelfcast.progress import Progress

_NUMBER = r"^[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?$"
_OPTIONAL_TERMS = ("pack_size", "minimum")
# A comma that cannot be grouping thousands. Attributes are kept as the text they were.
_DECIMAL_COMMA = r"^(?:(0),(\d+)|(\d+),(\d\d?))$"


@dataclass(frozen=True)
class StockReader:
    reader: Reader
    config: Config
    series: DataFrame
    """Our columns for the number, the keys and the attributes of each series."""
    timeline: Timeline
    warn: Callable[[str], None]

    @property
    def orders(self) -> Orders:
        assert self.config.orders
        return self.config.orders

    def positions(self) -> DataFrame:
        """A row per series: `on_hand`, its terms, and the lists `due_steps` and `due_units`."""
        rows = self._with_stock()
        self._check_stock(rows)
        if not self.orders.receipts:
            nothing = {"due_steps": "array<int>", "due_units": "array<double>"}
            return rows.withColumns(
                {name: F.lit(None).cast(kind) for name, kind in nothing.items()}
            )
        return rows.join(self._receipts(self.orders.receipts, rows), "series", "left")

    def terms(self) -> DataFrame:
        """A row per series with sound terms. The stock file is read only if it holds some."""
        if self._from_stock_file:
            return self._with_stock().where(F.col("on_hand").isNotNull())
        return self._with_terms(self.series, F.lit(True))

    @property
    def _from_stock_file(self) -> dict[str, str]:
        attributes = self.config.input.attributes
        terms = self.orders.terms.items()
        return {
            key: name for key, name in terms if isinstance(name, str) and name not in attributes
        }

    def _read(self, location: str, role: str, columns: dict[str, str]) -> DataFrame:
        source = self.reader.beside(self.timeline).by_series(location, role, columns, self.series)
        frame, keys = source.frame, self.config.input.key_columns
        if "time" in columns:
            frame = with_periods(source, self.config.input, self.timeline)
        frame = self.reader.stage(numbered(frame, self.series, list(keys)))
        strangers = frame.join(self.series.select("series"), "series", "left_anti")
        if rows := strangers.count():
            self.warn(
                f"{location} has {count(rows, 'row')} for series that have no forecast, such as "
                f"{self._example(strangers)}. Nothing is ordered for them."
            )
        return frame

    def _with_stock(self) -> DataFrame:
        location = self.orders.stock
        if not location:
            raise InputError("`orders.stock` must name a table of the keys and `on_hand`.")
        columns = {"on_hand": "on_hand"} | self._from_stock_file
        stock = self._read(location, "stock", columns)
        keys = list(self.config.input.key_columns)
        known = stock.join(self.series.select("series"), "series")
        repeated = known.groupBy("series").agg(
            F.count("*").alias("rows"), *(F.min(key).alias(key) for key in keys)
        )
        repeated = repeated.where(F.col("rows") > 1)
        self._refuse(repeated, f"{location} has several rows for", "Sum them, or keep the latest.")
        rows = self.series.join(stock.select("series", *columns), "series", "left")
        return self._with_terms(rows, F.col("on_hand").isNotNull())

    def _with_terms(self, rows: DataFrame, ordered: Column) -> DataFrame:
        """Terms are checked only for the series that are `ordered`."""
        terms = [self._term(key, value).alias(key) for key, value in self.orders.terms.items()]
        stock = ["on_hand"] if "on_hand" in rows.columns else []
        rows = rows.select("series", *self.config.input.key_columns, *stock, *terms)
        self._check_terms(rows.where(ordered))
        return rows

    def _term(self, key: str, value: float | str) -> Column:
        if not isinstance(value, str):
            return F.lit(float(value))
        cell = number = F.col(key)
        if value in self.config.input.attributes:
            cell = F.col(self.config.input.attribute_column(value))
            text = F.regexp_replace(F.trim(cell), _DECIMAL_COMMA, "$1$3.$2$4")
            number = F.when(text.rlike(_NUMBER), text).cast("double")
        if key in _OPTIONAL_TERMS:
            default = float(Orders.model_fields[key].default)
            return F.when(cell.isNull(), default).otherwise(number)
        return number

    def _check_terms(self, rows: DataFrame) -> None:
        by_series = {key: name for key, name in self.orders.terms.items() if isinstance(name, str)}
        for key, name in by_series.items():
            (low, high), value, kind = ORDER_TERMS[key], F.col(key), "a number"
            sound = value.between(low, high)
            if key in ("lead_time", "review"):
                sound, kind = sound & (value == F.floor(value)), "a whole number"
            fault = f"orders.{key}: '{name}' is not {kind} from {low:g} to {high:g} for"
            self._refuse(rows.where(~sound.eqNullSafe(True)), fault)
        if by_series.keys() & {"lead_time", "review"}:
            too_long = rows.where(F.col("lead_time") + F.col("review") > self.config.horizon)
            fault = "The lead time and the review period are longer than the horizon for"
            self._refuse(too_long, fault, "Raise `horizon`.")

    def _check_stock(self, rows: DataFrame) -> None:
        location, on_hand = self.orders.stock, F.col("on_hand")
        tests = {
            "lacking": on_hand.isNull(),
            "negative": on_hand < 0,
            "vast": F.abs(on_hand) > MAX_VALUE,
        }
        counts = rows.agg(F.count("*"), *map(F.count_if, tests.values())).collect()[0]
        series, lacking, negative, vast = counts
        if vast:
            self._refuse(rows.where(tests["vast"]), f"{location} has an infinite or vast stock for")
        if lacking:
            example = self._example(rows.where(tests["lacking"]))
            share = f"{lacking:,} of {count(series, 'series')}"
            said = f"{location} has no stock figure for {share}, such as {example}."
            advice = "Check how the keys are written, and give 0 where there is no stock."
            if lacking == series:
                raise InputError(f"{said} {advice}")
            self.warn(f"{said} Nothing is ordered for them. {advice}")
        if negative:
            self.warn(
                f"{location} has negative stock for {count(negative, 'series')}, such as "
                f"{self._example(rows.where(tests['negative']))}. It counts as none."
            )

    def _receipts(self, location: str, positions: DataFrame) -> DataFrame:
        columns = {"time": self.config.input.time, "quantity": "quantity"}
        rows, quantity = self._read(location, "receipts", columns), F.col("quantity")
        unsound = rows.where(~quantity.between(0, MAX_VALUE).eqNullSafe(True))
        self._refuse(unsound, f"{location} has a blank, negative or vast quantity for")
        rows = rows.where(quantity > 0)
        self._refuse_a_double_load(location, rows)
        patience = (F.col("lead_time") + F.col("review")).alias("patience")
        rows = rows.join(positions.select("series", patience), "series")
        step = F.col("period") - self.timeline.length
        late, lost = step < 0, step < -F.col("patience")
        beyond = step >= self.config.horizon
        counts = map(F.count_if, (late & ~lost, lost, beyond))
        overdue, given_up, far = rows.agg(*counts).collect()[0]
        if far:
            self.warn(
                f"{location} has {count(far, 'receipt')} due after the horizon, such as for "
                f"{self._example(rows.where(beyond))}. They change no order."
            )
        if overdue:
            self.warn(
                f"{location} has {count(overdue, 'overdue receipt')}, such as for "
                f"{self._example(rows.where(late & ~lost))}. Each is expected in the first period."
            )
        if given_up:
            self.warn(
                f"{location} has {count(given_up, 'receipt')} overdue by more than the lead time "
                f"and the review period, such as for {self._example(rows.where(lost))}. "
                "Each is left out."
            )
        due = F.collect_list(
            F.struct(F.greatest(step, F.lit(0)).cast("int").alias("step"), quantity)
        )
        lists = rows.where(~lost).groupBy("series").agg(due.alias("due"))
        steps, units = (F.transform("due", _field(name)) for name in ("step", "quantity"))
        return lists.select("series", steps.alias("due_steps"), units.alias("due_units"))

    def _refuse_a_double_load(self, location: str, rows: DataFrame) -> None:
        copies = rows.groupBy("series", "period", "quantity").count()
        kinds, single = copies.agg(F.count("*"), F.count_if(F.col("count") == 1)).collect()[0]
        if kinds >= 2 and not single:
            raise InputError(f"Every row of {location} is there more than once. Was it sent twice?")

    def _refuse(self, rows: DataFrame, fault: str, advice: str = "") -> None:
        if series := rows.select("series").distinct().count():
            found = f"{count(series, 'series')}, such as {self._example(rows)}"
            raise InputError(f"{fault} {found}. {advice}".strip())

    def _example(self, rows: DataFrame) -> str:
        return example_series(rows, self.config.input.key_columns)


def stock_reader(prepared: Prepared, progress: Progress) -> StockReader:
    config = prepared.config
    series = prepared.series.frame.select("series", *config.input.group_columns)
    reader = Reader(series.sparkSession, config.input, prepared.stage)
    return StockReader(reader, config, series, prepared.timeline, progress.warn)


def _field(name: str) -> Callable[[Column], Column]:
    return lambda struct: struct[name]
