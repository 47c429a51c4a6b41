"""Naming a process in an output, and telling later whether it has ended."""

import os
import socket
import uuid

import psutil


def this_process() -> str:
    """With a mark of its own for each call."""
    return f"{_name(os.getpid())} {uuid.uuid4().hex[:8]}"


def _name(pid: int) -> str:
    """Names a process for good: its number alone may be used again."""
    return f"{socket.gethostname()} {pid} {psutil.Process(pid).create_time():.0f}"


def has_ended(process: str, presumed: bool) -> bool:
    """One on another machine cannot be asked, and is `presumed` to have or not."""
    host, pid, *_ = process.split()
    if host != socket.gethostname():
        return presumed
    try:
        gone = psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
        return gone or not process.startswith(_name(int(pid)))
    except psutil.NoSuchProcess:
        return True
