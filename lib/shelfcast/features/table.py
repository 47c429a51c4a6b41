"""The `features` table: every feature by series and period, under the user's names."""

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.config.input import Input
from shelfcast.data.frames import column
from shelfcast.data.timeline import Timeline
from shelfcast.features.history import with_history
from shelfcast.features.spec import HistorySpec
from shelfcast.session.arrow import from_arrow


def feature_table(
    cells: DataFrame,
    keys: DataFrame,
    spec: HistorySpec,
    calendar: pd.DataFrame,
    timeline: Timeline,
    given: Input,
) -> DataFrame:
    """From cells that have their relative prices. History features stop at the origin."""
    theirs = given.key_columns | {"time": given.time, "y": given.target} | given.ahead_columns
    taken = {name.casefold() for name in theirs.values()}

    def title(name: str) -> str:
        wanted = feature_name(name, given)
        return f"{wanted}_feature" if wanted.casefold() in taken else wanted

    past = F.col("period") <= timeline.origin
    relative = [name for name in cells.columns if name not in ("series", "period", *theirs)]
    columns = [F.col(ours).alias(name) for ours, name in theirs.items()]
    columns += [F.col(name).alias(title(name)) for name in relative]
    columns += [F.when(past, F.col(f.name)).alias(title(f.name)) for f in spec.every_feature]
    columns += [column(name).alias(title(name)) for name in calendar.columns]

    by_period = pa.Table.from_pandas(calendar).append_column("time", timeline.labels())
    by_period = by_period.append_column("period", by_period["elapsed"])
    shared = F.broadcast(from_arrow(cells.sparkSession, by_period))
    featured = with_history(cells, spec.every_feature)
    return featured.join(keys, "series").join(shared, "period").select(columns)


def feature_name(name: str, given: Input) -> str:
    """A feature's name, with the user's word for the column that it comes from."""
    theirs = given.group_columns | given.known_columns
    stem = "_".join(name.split("_")[:2])
    return theirs[stem] + name[len(stem) :] if stem in theirs else name
