"""Demand forecasts for every store and item, from a laptop to a Spark cluster."""

from typing import TYPE_CHECKING, Any

from shelfcast.errors import InputError

if TYPE_CHECKING:
    from shelfcast.api import (
        build_features,
        check,
        fit,
        load,
        orders,
        predict,
        replay,
        run,
        score,
        what_if,
    )

__all__ = [
    "InputError",
    "build_features",
    "check",
    "fit",
    "load",
    "orders",
    "predict",
    "replay",
    "run",
    "score",
    "what_if",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` and Spark's workers start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'shelfcast' has no attribute '{name}'")
    from shelfcast import api

    return getattr(api, name)
