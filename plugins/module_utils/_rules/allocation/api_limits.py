"""What cannot be asked of the GameServerAllocation API.

Agones serves the same API as Muster, but silently drops the fields that Muster adds. A request that depends on one of
them is refused before it is sent. The errors name the options of the `allocation` module.
"""

from __future__ import annotations

from dataclasses import replace

from ..errors import InvalidError
from ..servers import states
from .request import IGNORE, Metadata, Request
from .request_ids import numbered
from .request_schema import MAX_REQUEST_ID_LENGTH


def check_count(request: Request, count: int) -> None:
    """The API gives one server for each call, so `count` servers take that many separate requests."""
    if count > 1 and any(selector.state == states.ALLOCATED for selector in request.selectors):
        raise InvalidError("count", "the API could give one shared server twice; use via=direct, or count=1")
    if (excess := len(numbered(request, count)[-1].request_id) - MAX_REQUEST_ID_LENGTH) > 0:
        raise InvalidError("request_id", f"gets a number for each server; shorten it by {excess} characters")


def check_for_agones(request: Request, *, shared_id: bool) -> None:
    """`shared_id` says that the user chose the request id, and so relies on it."""
    if shared_id:
        raise InvalidError("request_id", "Agones' allocation API ignores it; use via=direct, or leave it out")
    if request.strict and request.actions:
        raise InvalidError("strict", "Agones' allocation API always clamps; use via=direct, or set strict=false")
    if request.newest_build != IGNORE:
        raise InvalidError("newest_build", "Agones' allocation API ignores it; use via=direct, or leave it out")
    if request.policy_selector and request.pod_metadata.as_json():
        raise InvalidError("pod_metadata", "Agones' allocation API cannot send it to another cluster; leave it out")


def without_muster_fields(request: Request) -> Request:
    return replace(request, request_id="", strict=False, wait_seconds=0, pod_metadata=Metadata())
