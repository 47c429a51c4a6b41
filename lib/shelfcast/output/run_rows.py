"""Deleting and copying a whole run, in an order that is safe to stop at any point."""

from shelfcast.output.store import Store, of_run


def delete_runs(store: Store, run_ids: list[str], keep: tuple[str, ...] = ()) -> None:
    """`archive` goes first, so that no part of a run can go live, and `runs` last."""
    for run_id in run_ids:
        store.drop_page(run_id)
    tables = set(store.tables()) - {"forecasts", *keep}
    for table in sorted(tables, key=lambda name: (name == "runs", name != "archive")):
        store.delete_runs(table, run_ids)


def copy_run(store: Store, source: str, target: str) -> None:
    """`archive` goes last, so nothing half copied can go live."""
    tables = store.tables()
    for name in sorted(set(tables) - {"forecasts", "runs"}, key=lambda name: name == "archive"):
        rows = of_run(tables[name], source)
        if not rows.isEmpty():
            store.write_run(name, rows.drop("run_id"), target)
