"""What a test sees when the cluster does not do as it was asked."""

from collections.abc import Iterator
from contextlib import contextmanager

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError, MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable_lines
from muster.sandbox.errors import SandboxError


class ClusterError(Exception):
    """The cluster refused something, could not be reached, or did not get to a state in time."""

    def __init__(self, message: str) -> None:
        super().__init__(printable_lines(message))


class NoServerError(ClusterError):
    """No server matched an allocation."""


@contextmanager
def as_cluster_errors() -> Iterator[None]:
    __tracebackhide__ = True
    try:
        yield
    except (InvalidError, MusterError, SandboxError) as error:
        raise ClusterError(str(error)) from None
