"""Runs the studio's program that makes the load of `watch`."""

import os
import shlex
import signal
import subprocess
from contextlib import suppress

_EXIT_SECONDS = 10


def run_command(command: str) -> str:
    """Returns what went wrong, if anything. If its greenlet is killed, it ends the program and its children."""
    try:
        process = subprocess.Popen(shlex.split(command), stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        return f"--command could not be started: {error.strerror}"
    try:
        code = process.wait()
    except BaseException:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(_EXIT_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        raise
    return f"--command ended with exit code {code}, so its load may be incomplete" if code else ""
