"""Private. The allocation module's task: build the request, take the servers, and report them."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..._kube.client import Client, in_parallel
from ..._kube.missing import find_missing_in_selection
from ..._rules.allocation.request import Request
from ..._rules.allocation.request_ids import RequestIdReusedError
from ..._rules.allocation.result import CONTENTION, UNALLOCATED
from ..._rules.errors import MusterError
from ..._rules.kube.api_errors import ApiError
from ..._rules.kube.objects import Json
from ..._rules.servers import states
from ..manifests.reading import has_documents
from ..runner import Module, reporting, require_range
from ..selection import namespace_from
from .direct import ContentionError, DirectAllocator, ShortageError
from .manifest import request_from_manifest
from .options import request_from
from .pod_metadata import apply_pod_metadata
from .report import Report, report_answers, report_grants
from .through_api import AllocatorsLine, ApiAllocator
from .waiting import Patience

MAX_COUNT = 1000


def allocate(module: Module[Json], client: Client) -> Json:
    params = module.params
    require_range(params, "count", 1, MAX_COUNT)
    if has_documents(params):
        request = request_from_manifest(params, client.default_namespace, module.warn)
    else:
        request = request_from(params, namespace_from(params, client))
    # Every request gets an id, so that a lost reply can be recovered. Other runs can share only the user's own.
    shared_id = bool(request.request_id)
    patience = Patience(0 if client.dry_run else request.wait_seconds, params["request_timeout"] or 30)
    request = replace(request, request_id=request.request_id or str(uuid.uuid4()), wait_seconds=0)
    take = _through_api if params["via"] == "api" else _directly
    return {**take(module, client, request, patience, shared_id=shared_id), "outcome": states.ALLOCATED}


def _directly(module: Module[Json], client: Client, request: Request, patience: Patience, *, shared_id: bool) -> Report:
    allocator = DirectAllocator(client, request, module.warn, shared_id=shared_id)
    line, count = AllocatorsLine(client, request, module.warn), module.params["count"]

    def attempt(wait_seconds: int) -> None:
        try:
            allocator.allocate(count)
        except ShortageError:
            # The allocator would take the first of several servers before it is known that the others will come.
            if not wait_seconds or count > 1 or not line.wait(wait_seconds):
                raise
            allocator.allocate(count)

    with reporting(lambda: dict(report_grants(allocator.grants, request))), _explained(client, request):
        patience.keep_trying(attempt)
    report = report_grants(allocator.grants, request)
    report["changed"] |= line.has_allocated
    if request.pod_metadata.as_json():
        try:
            report["changed"] |= any(in_parallel(lambda got: apply_pod_metadata(client, got.server), allocator.grants))
        except ApiError as error:
            module.warn(f"pod_metadata is stored, but only Muster's controller will put it on the Pod. {error}")
    return report


def _through_api(
    module: Module[Json], client: Client, request: Request, patience: Patience, *, shared_id: bool
) -> Report:
    allocator = ApiAllocator(client, request, module.warn, shared_id=shared_id)
    with reporting(lambda: dict(report_answers(allocator, request))), _explained(client, request):
        allocator.allocate(module.params["count"], patience)
    return report_answers(allocator, request)


@contextmanager
def _explained(client: Client, request: Request) -> Iterator[None]:
    """Give a failure its `outcome`, and advice on what to do."""
    try:
        yield
    except ShortageError as error:
        advice = _shortage_advice(client, request)
        raise MusterError(f"{error} {advice}", outcome=UNALLOCATED) from None
    except ContentionError as error:
        raise MusterError(str(error), outcome=CONTENTION) from None
    except RequestIdReusedError as error:
        raise MusterError(f"request_id: {error.problem}") from None


def _shortage_advice(client: Client, request: Request) -> str:
    if request.policy_selector:
        return "No cluster has more."
    missing = find_missing_in_selection(client, request.namespace, *(each.labels for each in request.selectors))
    return " ".join(map(str, missing)) or f"Add servers to namespace {request.namespace}, or ask for less."
