"""Tracks and ends every descendant process, daemons included (see prctl(2))."""

import ctypes
import os
import time
from contextlib import suppress

import psutil

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 3.0
_KILL_SECONDS = 10.0


def adopt_orphans() -> None:
    """Make a descendant whose parent ends our child instead of init's, so that we can still end it."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def signal_on_parent_death(number: int) -> None:
    """Have the kernel send us this signal when our parent ends. The number 0 cancels that."""
    _prctl(_PR_SET_PDEATHSIG, number)


def end_descendants() -> None:
    """Send SIGTERM, and later SIGKILL until no descendant is left, since one may fork while another dies."""
    began = time.monotonic()
    asked: set[psutil.Process] = set()
    while _reap() and (waited := time.monotonic() - began) < _GRACE_SECONDS + _KILL_SECONDS:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                if waited > _GRACE_SECONDS:
                    process.kill()
                elif process not in asked:
                    asked.add(process)
                    process.terminate()
        time.sleep(0.02)


def _reap() -> bool:
    """Collect the children that have ended, and say whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _prctl(option: int, value: int) -> None:
    arguments = map(ctypes.c_ulong, (value, 0, 0, 0))
    if ctypes.CDLL(None, use_errno=True).prctl(option, *arguments):
        raise OSError(ctypes.get_errno(), "prctl failed")
