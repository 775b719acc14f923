"""Remembers the servers that a policy does not let us allocate, so that one of them cannot block its whole fleet."""

import asyncio
import time

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.write import allocated, allocating_patch
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import RefusedError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from muster.allocator.reports import Reports
from muster.kube import ApiError, Client
from muster.kube.client import MERGE_PATCH

PASS_OVER_SECONDS = 30


def is_refusal(error: ApiError) -> bool:
    """Whether the write was refused for what it says. A lack of rights is no refusal, as it holds for every server."""
    return isinstance(error, RefusedError) and "cannot patch resource" not in str(error)


class Refusals:
    def __init__(self, client: Client, reports: Reports) -> None:
        self.passed_over: set[Key] = set()
        self._client = client
        self._reports = reports

    async def blame(self, server: GameServer) -> bool:
        """After a refused write, pass the server over if it is the cause, and return whether it is.

        The cause may also be the request, such as a label that a policy forbids. One caller's mistake must not hide
        servers from the others, so a dry run asks whether a request with nothing of its own would be refused too.
        """
        key = key_of(server)
        if key in self.passed_over:
            return True
        bare = allocating_patch(server, allocated(server, Request(key[0], ()), time.time()))
        try:
            path = GAMESERVERS.path(*key)
            await self._client.request("PATCH", path, bare, params={"dryRun": "All"}, content_type=MERGE_PATCH)
        except ApiError as error:
            if is_refusal(error) and key not in self.passed_over:
                self.passed_over.add(key)
                asyncio.get_running_loop().call_later(PASS_OVER_SECONDS, self.passed_over.discard, key)
                self._reports.passed_over(server, error)
        return key in self.passed_over
