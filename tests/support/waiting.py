import time


def eventually(probe, timeout=30, interval=0.1):
    """Call `probe` until it returns something true, and return that. An AssertionError counts as "not yet"."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        late = time.monotonic() > deadline
        try:
            if result := probe():
                return result
        except AssertionError:
            if late:
                raise
        else:
            if late:
                raise AssertionError(f"{getattr(probe, '__name__', probe)} still gave {result!r} after {timeout} s")
        time.sleep(interval)
