"""The live run, with what is worth keeping from one request to the next."""

import threading
import time
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from shelfcast.explorer.catalogue import Catalogue
from shelfcast.output.past_runs import list_runs
from shelfcast.output.store import Store
from shelfcast.preparing.levels import levels_of
from shelfcast.questions.selection import Selection
from shelfcast.questions.stored_run import StoredRun
from shelfcast.questions.what_if import WhatIf
from shelfcast.report.gather import concerns
from shelfcast.report.page import stored_data
from shelfcast.report.views import View, Viewer

_SECONDS_BETWEEN_LOOKS = 5
_KEPT_TOTALS = 200


class LiveRun:
    def __init__(self, run: StoredRun, has_new_orders: bool) -> None:
        self.run, self.what_if = run, WhatIf(run, run.config)
        self._has_new_orders = has_new_orders
        self._total = lru_cache(_KEPT_TOTALS)(self._total_view)

    @cached_property
    def data(self) -> dict[str, Any]:
        """That of its report."""
        data = stored_data(self.run.store, self.run.id)
        return data | {"attention": concerns(self.run)} if self._has_new_orders else data

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue.of(self.run)

    @cached_property
    def viewer(self) -> Viewer:
        return Viewer(
            self.run, self.what_if.stored.series, levels_of(self.run.config, self.run.series)
        )

    def series(self, number: int, whole: bool) -> View:
        return self.viewer.series(np.array([number]), whole)[number]

    def total(self, selection: Selection, whole: bool) -> View:
        if not selection.values and not whole:
            return self.data["total"]
        return self._total(tuple(selection.values.items()), whole)

    def _total_view(self, values: tuple[tuple[str, str], ...], whole: bool) -> View:
        view = self.viewer.total(Selection(self.run.config.input, dict(values)), whole)
        assert view is not None
        return view


class Watcher:
    """Follows an output as new runs and new orders go live."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._lock, self._looked = threading.Lock(), -np.inf
        self._live: LiveRun | None = None
        self._seen: tuple[Any, ...] = ()

    def live(self) -> LiveRun:
        with self._lock:
            if self._live is None or time.monotonic() - self._looked > _SECONDS_BETWEEN_LOOKS:
                self._look()
        assert self._live
        return self._live

    def _look(self) -> None:
        store = self.store
        live = [(run["run_id"], run["finished"]) for run in list_runs(store) if run["live"]]
        orders = store.version("orders") if store.find("orders") is not None else None
        if self._live is None or (live, orders) != self._seen:
            self._live = LiveRun(StoredRun.find(store), has_new_orders=bool(orders))
        self._seen, self._looked = (live, orders), time.monotonic()
