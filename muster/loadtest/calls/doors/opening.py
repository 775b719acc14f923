"""Opens connections of the kind that --door names."""

from collections.abc import Callable
from itertools import cycle

from muster.loadtest.calls.doors.kubernetes import KubernetesDoor
from muster.loadtest.calls.doors.request import Door, Request
from muster.loadtest.calls.doors.rest import RestDoor
from muster.loadtest.recording.cluster import ClusterClient
from muster.loadtest.settings import CALL_TIMEOUT_SECONDS, Settings

_KEPT_CONNECTIONS = 5000


def door_opener(settings: Settings, request: Request, first_host: int = 0) -> Callable[[], Door]:
    """The returned function opens one connection each time, to each of the hosts in turn."""
    if settings.door == "kubernetes":
        # All calls share one client, because a kubeconfig's credential plugin would run again for each.
        client = ClusterClient(
            settings.kubeconfig,
            settings.context,
            timeout=CALL_TIMEOUT_SECONDS,
            retries=0,
            connections=_KEPT_CONNECTIONS,
        )
        return lambda: KubernetesDoor(request, client)
    first_host %= len(settings.hosts)
    hosts = cycle(settings.hosts[first_host:] + settings.hosts[:first_host])
    if settings.door == "grpc":
        from muster.loadtest.calls.doors.grpc import GrpcDoor

        return lambda: GrpcDoor(request, next(hosts), settings.tls)
    context = settings.tls.context() if settings.tls else None
    return lambda: RestDoor(request, next(hosts), context)
