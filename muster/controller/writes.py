"""Small pieces that the set and Fleet controllers share."""

import asyncio
from collections.abc import Awaitable, Iterable

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import finalizers_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet, GameServerSet, Object
from ansible_collections.muster.agones.plugins.module_utils._rules.names import DRAIN_FINALIZER
from muster.kube import Cache, ConflictError, NotFoundError

_AT_ONCE = 16


async def write_all(writes: Iterable[Awaitable[object]]) -> None:
    """Make each write that lazy `writes` gives, a few at a time.

    One that loses to another writer is dropped: that writer's change brings the next pass. Any other failure is
    raised once the writes under way have ended.
    """
    remaining = iter(writes)

    async def work() -> None:
        for write in remaining:
            try:
                await write
            except (ConflictError, NotFoundError):
                continue

    for outcome in await asyncio.gather(*(work() for _ in range(_AT_ONCE)), return_exceptions=True):
        if outcome is not None:
            raise outcome


def is_being_orphaned(owner: Object) -> bool:
    """Deleted with --cascade=orphan: what it owns is to be left as it is."""
    return "orphan" in finalizers_of(owner)


async def drop_drain_finalizer(cache: Cache[Fleet] | Cache[GameServerSet], owner: Object) -> None:
    if DRAIN_FINALIZER in finalizers_of(owner):
        others = [finalizer for finalizer in finalizers_of(owner) if finalizer != DRAIN_FINALIZER]
        await cache.patch(owner, conditional(owner, {"metadata": {"finalizers": others}}))


def settle_seconds(servers: int) -> float:
    """How long changes gather before a pass. A pass reads every server, so larger groups wait longer."""
    return 0.02 + servers / 10_000


def earliest(*delays: float | None) -> float | None:
    return min((delay for delay in delays if delay is not None), default=None)
