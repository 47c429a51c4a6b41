"""The lines in which a report sums its rows, where they name no series or no period.

Those that do name both look like any other row, and the audit finds them by their values.
"""

from collections.abc import Collection

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.data.frames import any_of, column

LABELS = ("total", "totals", "total:", "grand total", "subtotal", "sub total", "sub-total")


def without_total_lines(frame: DataFrame, keys: Collection[str], time: str) -> DataFrame:
    """A store or an item may be called Total, so the label alone is not enough."""
    texts = [name for name, kind in frame.dtypes if kind == "string"]
    cells = [F.lower(column(name)) for name in (*keys, time) if name in texts]
    if not cells:
        return frame
    lacks_a_key = any_of([column(key).isNull() for key in keys if key in frame.columns])
    is_labelled = any_of([cell.isin(*LABELS) for cell in cells])
    is_subtotal = any_of([cell.endswith(" total") for cell in cells]) & lacks_a_key
    if time in frame.columns:
        undated = column(time).isNull()
        if time in texts:
            undated |= cells[-1].isin(*LABELS)
        is_total = F.when(undated, is_labelled | is_subtotal)
    else:
        is_total = (is_labelled & lacks_a_key) | is_subtotal
    return frame.where(~is_total.eqNullSafe(True))
