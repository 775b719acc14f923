"""What a failed test prints: the state of its fleets and servers, and the logs that concern them."""

import io
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console

from ansible_collections.muster.agones.plugins.module_utils._host.processes import tail
from ansible_collections.muster.agones.plugins.module_utils._kube.client import Client
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    annotations_of,
    dig,
    key_of,
    name_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable_lines
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import EVENTS, PODS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.names import REASON_ANNOTATION, SIDECAR_CONTAINER
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from ansible_collections.muster.agones.plugins.module_utils._tasks.diagnosis.checkup import check_up
from ansible_collections.muster.agones.plugins.module_utils._tasks.diagnosis.survey import Surveyor
from muster.status.board import board
from muster.status.reading import Reading, Totals, rows_of
from muster.testing.visit import Visit

_WIDTH = 120
_MOST_LINES = 20
_MOST_LOGS = 4
_REQUEST_SECONDS = 5
_NO_TOTALS = Totals(0, {})


def sections(visit: Visit) -> Iterator[tuple[str, str]]:
    """Titles and texts. It raises nothing if the cluster is down, since the test's own failure must still show."""
    if visit.faults:
        yield "Muster: faults", printable_lines("\n".join(fault.description for fault in visit.faults))
    for namespace in visit.clients:
        options = {"kubeconfig": str(visit.kubeconfig(namespace)), "request_timeout": _REQUEST_SECONDS}
        lines: list[str] = []
        try:
            lines.extend(_describe(visit, Client(options | {"request_retries": 0}), namespace))
        except (MusterError, OSError) as error:
            lines.append(f"The rest could not be read: {error}")
        yield f"Muster: namespace {namespace}", printable_lines("\n".join(lines))
    for log, size in visit.log_sizes.items():
        if lines := _relevant_lines(log, size, list(visit.clients)):
            yield f"Muster: {log.name}", printable_lines("\n".join(lines[-_MOST_LINES:]))


def _describe(visit: Visit, client: Client, namespace: str) -> Iterator[str]:
    checkup = check_up(client, Surveyor(client), namespace, stuck_after=0)
    rows = [row for survey in checkup.surveys for row in rows_of(survey, _NO_TOTALS, _NO_TOTALS)]
    table = io.StringIO()
    Console(file=table, width=_WIDTH, color_system=None).print(board(Reading(rows, checkup.findings), _WIDTH))
    yield table.getvalue()

    servers = sorted((each for survey in checkup.surveys for each in survey.servers), key=_most_telling_first)
    yield from map(_line_of, servers[:_MOST_LINES])
    if len(servers) > _MOST_LINES:
        yield f"... and {len(servers) - _MOST_LINES} more servers"
    events = sorted(client.list(EVENTS, namespace), key=lambda each: each["metadata"]["creationTimestamp"])
    for event in [each for each in events if dig(each, "reason") != "Scheduled"][-_MOST_LINES:]:
        yield f"Event of {dig(event, 'involvedObject', 'name')}: {dig(event, 'reason')}: {dig(event, 'message')}"
    for title, text in _game_logs(visit, client, namespace, servers):
        yield f"\nThe end of {title}:\n{text}"


def _most_telling_first(server: GameServer) -> tuple[bool, bool, str]:
    state = states.state_of(server)
    return state not in states.BROKEN, state == states.READY, name_of(server)


def _line_of(server: GameServer) -> str:
    reason = annotations_of(server).get(REASON_ANNOTATION, "")
    return f"{name_of(server)}  {states.state_of(server):<12}  {states.node_of(server)}  {reason}".rstrip()


def _game_logs(visit: Visit, client: Client, namespace: str, servers: list[GameServer]) -> Iterator[tuple[str, str]]:
    sandbox = visit.site.sandbox
    if sandbox and sandbox.require().nodes != "kubelet":
        # These files outlast their servers, and that of a server that has gone may explain the most.
        ready = {name_of(server) for server in servers if states.state_of(server) == states.READY}
        logs = [log for log in sandbox.pod_logs.glob(f"{namespace}_*.log") if log.stat().st_size]
        logs.sort(
            key=lambda log: (log.name.split("_")[1] in ready, SIDECAR_CONTAINER in log.name, -log.stat().st_mtime)
        )
        yield from ((log.name, tail(log)) for log in logs[:_MOST_LOGS])
        return
    for server in servers[:_MOST_LOGS]:
        query = {
            "container": server["spec"].get("container") or "",
            "tailLines": str(_MOST_LINES),
            "limitBytes": "8000",
        }
        try:
            yield f"the log of {name_of(server)}", client.read_text(PODS.path(*key_of(server), "log"), query)
        except MusterError as error:
            yield f"the log of {name_of(server)}", f"It could not be read: {error}"


def _relevant_lines(log: Path, start: int, namespaces: list[str]) -> list[str]:
    """What was logged during the test about its namespaces, and every error."""
    marks = ['"severity":"error"', *(form.format(name) for name in namespaces for form in ('"{}"', "{}/"))]
    try:
        with log.open(errors="replace") as file:
            file.seek(start)
            return [line.rstrip() for line in file if any(mark in line for mark in marks)]
    except OSError as error:
        return [f"It could not be read: {error}"]
