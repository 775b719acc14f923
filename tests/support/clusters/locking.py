import fcntl
from contextlib import contextmanager


@contextmanager
def shared_or_exclusive(folder, *, exclusive):
    """A readers-writer lock between processes. A waiting writer holds the gate, so that no reader overtakes it."""
    with (folder / "tests.lock").open("a") as lock:
        with (folder / "tests.gate").open("a") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            fcntl.flock(lock, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield
