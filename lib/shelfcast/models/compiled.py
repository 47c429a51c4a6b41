"""Numba compilation, with the machine code kept between runs."""

import os
import tempfile
from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    jit = numba.njit(cache=True, error_model="numpy", nogil=True)
    try:
        return jit(function)
    except RuntimeError:
        # Neither the package's folder nor the home folder can be written, as on many executors.
        numba.config.CACHE_DIR = _private_folder()  # type: ignore[attr-defined]
        return jit(function)


def _private_folder() -> str:
    """Cached code is run when loaded, so the folder must be one that only this user can write."""
    folder = os.path.join(tempfile.gettempdir(), f"shelfcast-numba-{os.getuid()}")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    status = os.lstat(folder)
    private = status.st_uid == os.getuid() and not status.st_mode & 0o077
    return folder if private else tempfile.mkdtemp(prefix="shelfcast-numba-")
