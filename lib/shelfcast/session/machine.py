"""How much of this machine a local engine may use."""

import os
import shutil


def threads() -> int:
    if given := int(os.environ.get("SHELFCAST_CORES", 0)):
        return given
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def has_gpu_driver() -> bool:
    return shutil.which("nvidia-smi") is not None
