"""Widgets and plots that work in Databricks, in Jupyter and in a plain script."""

import os
import sys
import tempfile
from itertools import count
from pathlib import Path
from typing import Any

_figures = count(1)


def widget(name: str, default: str) -> str:
    """A text widget's value. Outside Databricks, that of the variable SHELFCAST_<NAME>."""
    if "DATABRICKS_RUNTIME_VERSION" not in os.environ:
        return os.environ.get(f"SHELFCAST_{name.upper()}", default)
    from databricks.sdk.runtime import dbutils

    dbutils.widgets.text(name, default)
    return str(dbutils.widgets.get(name))


def show(shown: Any) -> None:
    """Display a table, a result or a figure. A plain script writes each figure to a page."""
    if (ipython := sys.modules.get("IPython")) and ipython.get_ipython():
        ipython.display.display(shown)
    elif hasattr(shown, "write_html"):
        page = Path(tempfile.mkdtemp(prefix="shelfcast-"), f"figure-{next(_figures)}.html")
        shown.write_html(page)
        print(f"Figure: {page}")
    else:
        print(shown)
