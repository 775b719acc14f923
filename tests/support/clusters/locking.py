from contextlib import contextmanager

from muster.testing.turns import Turn


@contextmanager
def shared_or_exclusive(folder, *, exclusive):
    with Turn(folder / "tests") as turn:
        turn.take(alone=exclusive)
        yield
