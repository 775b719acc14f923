"""How the controllers send their writes, and how long they wait between passes."""

import asyncio
from collections.abc import Awaitable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.ownership import (
    finish_deleting_patch,
    ownership_patch,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import RefusedError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import is_deleting
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet, GameServerSet, Object
from muster.kube import Cache, ConflictError, NotFoundError

_AT_ONCE = 16

_Owner = TypeVar("_Owner", bound=Object)
_Member = TypeVar("_Member", bound=Object)


class PutOffRefusals:
    """Lets a pass go on after a refused write, since a policy that protects one object must not stop the others."""

    def __init__(self) -> None:
        self._first: RefusedError | None = None

    @contextmanager
    def put_off(self) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            self._first = self._first or error

    def raise_first(self) -> None:
        if self._first:
            raise self._first


async def write_all(writes: Iterable[Awaitable[object]]) -> None:
    """Make the writes, a few at a time. Pass a generator, so that each is prepared only when its turn comes.

    One that loses to another writer is dropped: that writer's change brings the next pass. A refusal is raised once all
    are made, and any other failure once those under way have ended.
    """
    remaining, refusals = iter(writes), PutOffRefusals()

    async def work() -> None:
        for write in remaining:
            with refusals.put_off(), suppress(ConflictError, NotFoundError):
                await write

    for outcome in await asyncio.gather(*(work() for _ in range(_AT_ONCE)), return_exceptions=True):
        if outcome is not None:
            raise outcome
    refusals.raise_first()


async def adopt(owners: Cache[_Owner], owner: _Owner, members: Cache[_Member], unowned: Sequence[_Member]) -> None:
    """Make `owner` the controller of objects that carry its label and have none."""
    if not unowned:
        return
    # If the owner were gone, Kubernetes would collect whatever we gave to it. So the cache is not enough.
    current = await owners.refresh(owner)
    if current is not None and current["metadata"]["uid"] == owner["metadata"]["uid"] and not is_deleting(current):
        await write_all(members.patch(each, ownership_patch(each, current)) for each in unowned)


async def finish_deleting(cache: Cache[Fleet] | Cache[GameServerSet], owner: Fleet | GameServerSet) -> None:
    if patch := finish_deleting_patch(owner):
        await cache.patch(owner, patch)


def settle_seconds(servers: int) -> float:
    """How long changes gather before a pass. A pass reads every server, so larger groups wait longer."""
    return 0.02 + servers / 10_000


def earliest(*delays: float | None) -> float | None:
    return min((delay for delay in delays if delay is not None), default=None)
