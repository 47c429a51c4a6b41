"""One writer at a time on S3, where Delta's commits can overwrite each other.

Each writer leaves a file, and then lists the others'. S3's lists are current, so of two writers at
least one sees the other.
"""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from shelfcast.errors import SetupError
from shelfcast.output.processes import has_ended, this_process
from shelfcast.output.store import Store
from shelfcast.session.filesystem import FileSystem, file_system
from shelfcast.session.locations import is_s3

_RENEWED_AFTER, _LAPSES_AFTER = 60, 600


@contextmanager
def sole_writer(store: Store) -> Iterator[None]:
    """Raises SetupError if another process is writing to the output."""
    if not is_s3(store.location):
        yield
        return
    files, folder = file_system(store.spark), store.address("_locks")
    name, process, done = f"writer-{uuid.uuid4().hex}", this_process(), threading.Event()

    def write() -> None:
        files.write(f"{folder}/{name}", f"{time.time():.0f} {process}".encode())

    def renew() -> None:
        while not done.wait(_RENEWED_AFTER):
            with suppress(Exception):  # The next turn tries again.
                write()

    write()
    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        for other in set(files.names(folder) or ()) - {name}:
            _refuse_if_alive(files, f"{folder}/{other}", store)
        yield
    finally:
        done.set()
        renewing.join()
        files.remove(f"{folder}/{name}")


def _refuse_if_alive(files: FileSystem, lease: str, store: Store) -> None:
    if files.names(lease) is None:
        return
    renewed, process = files.read(lease).decode().split(maxsplit=1)
    if not has_ended(process, presumed=time.time() - float(renewed) > _LAPSES_AFTER):
        host, pid, *_ = process.split()
        raise SetupError(
            f"Process {pid} on {host} is writing to {store.location}, and S3 allows one writer at "
            "a time. Try again when it ends, or ten minutes after it was killed."
        )
    files.remove(lease)
