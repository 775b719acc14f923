"""Private. Reads and moves the Lease by which simultaneous runs with one request id agree on one server."""

from __future__ import annotations

from collections.abc import Callable

from ..._kube.client import Client
from ..._rules.allocation.claims import Claim, claim_in, claim_metadata, lease_name
from ..._rules.allocation.request import Request
from ..._rules.allocation.request_ids import fingerprint, is_answer_to, request_label
from ..._rules.errors import InvalidError, MusterError
from ..._rules.kube.api_errors import ConflictError, ForbiddenError, NotFoundError
from ..._rules.kube.objects import name_of
from ..._rules.kube.patches import conditional
from ..._rules.kube.resources import GAMESERVERS, LEASES
from ..._rules.kube.shapes import GameServer
from .stock import Stock


class Claims:
    """`request` has the user's own id, and the methods also take its numbered forms."""

    def __init__(self, client: Client, request: Request, warn: Callable[[str], None], *, is_needed: bool) -> None:
        self._client = client
        self._request = request
        self._warn = warn
        self._is_needed = is_needed

    def make_at_once(self, request: Request, choice: GameServer) -> bool:
        """It fails if the id has a claim already. `agree` then reads that, and also reports any error."""
        try:
            return not self._is_needed or _move_claim(self._client, request, None, choice)
        except MusterError:
            return False

    def agree(self, request: Request, choice: GameServer, stock: Stock) -> GameServer | None:
        """The server that every run with this id writes to, or None if another run acted and we must look again."""
        if not self._is_needed:
            return choice
        try:
            claim = _read_claim(self._client, request)
            if claim and (claimed := stock.reread(claim.server_name)):
                if is_answer_to(claimed, request):
                    return None
                if claim.is_open_on(claimed):
                    if claim.fingerprint != fingerprint(request):
                        raise InvalidError("request_id", "is in use for a different request; use a new id")
                    return claimed
            if not _move_claim(self._client, request, claim, choice):
                return None
        except ForbiddenError as error:
            self._warn(f"Runs with this request_id at the same moment may get different servers. {error}")
            self._is_needed = False
        # The allocator service makes no claim, and may have served this id since the list was read. Checking makes
        # the API server scan the namespace, so we check only the user's own id, not the numbered ones.
        if request is not self._request:
            return choice
        for server in self._client.list(GAMESERVERS, request.namespace, labels=request_label(request.request_id)):
            stock.take_in(server)
        return None if stock.answer_to(request) else choice


def _read_claim(client: Client, request: Request) -> Claim | None:
    lease = client.get(LEASES, request.namespace, lease_name(request))
    if lease is None:
        return None
    if claim := claim_in(lease):
        return claim
    raise MusterError(f"Lease {name_of(lease)} holds a claim that this release cannot read. Use another request_id.")


def _move_claim(client: Client, request: Request, spent: Claim | None, server: GameServer) -> bool:
    """Returns False if another run moved it first."""
    name, metadata = lease_name(request), claim_metadata(request, server)
    try:
        if spent:
            client.patch(LEASES, request.namespace, name, conditional(spent.lease, {"metadata": metadata}))
        else:
            lease = {"apiVersion": LEASES.api_version, "kind": LEASES.kind, "metadata": metadata | {"name": name}}
            client.create(LEASES, request.namespace, lease)
    except (ConflictError, NotFoundError):
        return False
    return True
