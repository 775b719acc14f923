"""A copy of all objects of one kind, kept by a watch. It may lag behind the cluster, but never behind our writes."""

import asyncio
import logging
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import aclosing, contextmanager
from typing import Generic, TypeAlias, TypeVar

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ApiError, GoneError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, key_of, version_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import Resource
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Object
from muster.kube.backoff import retry_pause
from muster.kube.client import Client

log = logging.getLogger(__name__)

_Shape = TypeVar("_Shape", bound=Object)

Listener: TypeAlias = Callable[[_Shape | None, _Shape | None], None]
"""Called with the object before and after a change; None stands for absent."""

# An API server cannot be stopped and started again in less time than this.
_RESTART_SECONDS = 1.0
_PAUSE_BETWEEN_WATCHES = 0.01


def _now() -> float:
    return asyncio.get_running_loop().time()


def _without_field_tracking(obj: _Shape) -> _Shape:
    # managedFields is half of an object's size, and we only need to know whether there are any.
    if obj["metadata"].get("managedFields"):
        obj["metadata"]["managedFields"] = [{}]
    return obj


class Cache(Generic[_Shape]):
    """Objects in it are shared: never change one in place."""

    def __init__(
        self,
        client: Client,
        resource: Resource[_Shape],
        namespace: str | None = None,
        *,
        trim: Callable[[_Shape], _Shape] = _without_field_tracking,
        **selectors: str,
    ) -> None:
        self.resource = resource
        self.synced = asyncio.Event()
        self.may_be_ahead = False
        """True from an outage until the next list, because etcd may have been restored to an earlier state."""
        self._client = client
        self._namespace = namespace
        self._trim = trim
        self._selectors = selectors
        self._objects: dict[Key, _Shape] = {}
        self._listeners: list[Listener[_Shape]] = []
        self._position = 0
        self._moved = asyncio.Event()
        self._heard_at = 0.0
        self._failures = 0
        self._remembered_while_listing: set[Key] | None = None

    def __iter__(self) -> Iterator[_Shape]:
        return iter(self._objects.values())

    @property
    def size(self) -> int:
        return len(self._objects)

    @property
    def position(self) -> int:
        """Every change up to this version has been seen."""
        return self._position

    async def reach(self, version: int) -> None:
        """Wait until `position` is at least `version`. That may never be, unless it is a version of this kind."""
        while self._position < version:
            self._moved.clear()
            await self._moved.wait()

    def get(self, key: Key) -> _Shape | None:
        return self._objects.get(key)

    def listen(self, listener: Listener[_Shape]) -> None:
        self._listeners.append(listener)
        for obj in list(self):
            self._tell(listener, key_of(obj), None, obj)

    @contextmanager
    def listening(self, listener: Listener[_Shape]) -> Iterator[None]:
        self.listen(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def index(self, group_of: Callable[[_Shape], Hashable | None]) -> Callable[[Hashable], list[_Shape]]:
        """Keep the objects grouped, and return the function that gives one group's members."""
        groups: dict[Hashable, dict[Key, _Shape]] = {}

        def regroup(old: _Shape | None, new: _Shape | None) -> None:
            if old is not None and (group := group_of(old)) is not None:
                del groups[group][key_of(old)]
                if not groups[group]:
                    del groups[group]
            if new is not None and (group := group_of(new)) is not None:
                groups.setdefault(group, {})[key_of(new)] = new

        self.listen(regroup)
        return lambda group: list(groups.get(group, {}).values())

    def remember(self, obj: _Shape) -> _Shape:
        """Take in the reply to a read or write, which the watch may not have delivered yet."""
        obj = self._trim(obj)
        # If the watch has passed this version, the object is already here or has been deleted since.
        if version_of(obj) > self._position:
            if self._is_news(obj):
                self._replace(key_of(obj), obj)
            if self._remembered_while_listing is not None:
                self._remembered_while_listing.add(key_of(obj))
        return obj

    def forget(self, obj: Object) -> None:
        """Drop an object that the API server has just reported missing."""
        held = self._objects.get(key_of(obj))
        if held is not None and held["metadata"]["uid"] == obj["metadata"]["uid"]:
            self._remove(key_of(obj))

    async def patch(self, obj: Object, patch: Mapping[str, object], subresource: str | None = None) -> _Shape:
        return self.remember(await self._client.patch(self.resource, obj, patch, subresource))

    async def create(self, obj: _Shape) -> _Shape:
        return self.remember(await self._client.create(self.resource, obj))

    async def delete(self, obj: Object, *, unchanged: bool = False) -> None:
        reply = await self._client.delete(self.resource, obj, unchanged=unchanged)
        if reply["kind"] == self.resource.kind:  # A finalizer or a grace period still holds the object.
            self.remember(reply)

    async def refresh(self, obj: Object) -> _Shape | None:
        """Read `obj` again from the API server."""
        namespace, name = key_of(obj)
        current = await self._client.find(self.resource, namespace or None, name)
        if current is None:
            self.forget(obj)
            return None
        return self.remember(current)

    async def run(self) -> None:
        """List, then follow changes until cancelled."""
        must_list = True
        while True:
            try:
                if must_list:
                    await self._list()
                    must_list = self.may_be_ahead = False
                await self._watch()
                self._heard_at, self._failures, pause = _now(), 0, _PAUSE_BETWEEN_WATCHES
            except ApiError as error:
                pause = retry_pause(self._failures + 1, error)
                has_lost_its_place = self._may_have_lost_its_place(error, pause)
                must_list |= has_lost_its_place
                if not isinstance(error, GoneError):
                    self.may_be_ahead |= has_lost_its_place
                    log.warning("cannot follow %s: %s", self.resource.plural, error)
                self._failures += 1
            await asyncio.sleep(pause)

    def _may_have_lost_its_place(self, error: ApiError, pause: float) -> bool:
        """Whether a watch from our position, begun after `pause`, could miss changes.

        While an API server is down, etcd may be restored from a snapshot. Versions then start again from an earlier
        number, and a watch from ours would be accepted and skip everything before it.
        """
        if isinstance(error, GoneError) or "Too large resource version" in str(error):
            return True
        # Only a connection that breaks in mid-conversation, and is made again at once, rules that out.
        # The kind of error does not, since a whole outage can pass unseen while we wait as a 429 has told us to.
        return self._failures > 0 or _now() + pause - self._heard_at >= _RESTART_SECONDS

    async def _list(self) -> None:
        listed: dict[Key, _Shape] = {}
        remembered = self._remembered_while_listing = set()
        try:
            async for page in self._client.pages(self.resource, self._namespace, **self._selectors):
                version = page.version
                listed |= {key_of(item): self._trim(item) for item in page.items}
        finally:
            self._remembered_while_listing = None
        self._position, self._heard_at = version, _now()
        # The list is the truth, whatever versions we hold. Only a reply that came meanwhile can be newer.
        newer = {key for key in remembered & self._objects.keys() if version_of(self._objects[key]) > version}
        for key in self._objects.keys() - listed.keys() - newer:
            self._remove(key)
        for key, obj in listed.items():
            if key not in newer and obj != self._objects.get(key):
                self._replace(key, obj)
        self.synced.set()
        self._moved.set()

    async def _watch(self) -> None:
        events = self._client.watch(self.resource, self._position, self._namespace, **self._selectors)
        async with aclosing(events):
            async for kind, obj in events:
                self._position, self._heard_at, self._failures = version_of(obj), _now(), 0
                if kind == "DELETED":
                    held = self._objects.get(key_of(obj))
                    if held is not None and version_of(held) <= self._position:
                        self._remove(key_of(obj))
                elif kind != "BOOKMARK":
                    self._take_in(obj)
                self._moved.set()

    def _take_in(self, obj: _Shape) -> None:
        # The echo of our own write is not worth trimming.
        if self._is_news(obj):
            self._replace(key_of(obj), self._trim(obj))

    def _is_news(self, obj: _Shape) -> bool:
        held = self._objects.get(key_of(obj))
        return held is None or version_of(held) < version_of(obj)

    def _replace(self, key: Key, obj: _Shape) -> None:
        old, self._objects[key] = self._objects.get(key), obj
        self._announce(key, old, obj)

    def _remove(self, key: Key) -> None:
        self._announce(key, self._objects.pop(key), None)

    def _announce(self, key: Key, old: _Shape | None, new: _Shape | None) -> None:
        for listener in self._listeners:
            self._tell(listener, key, old, new)

    def _tell(self, listener: Listener[_Shape], key: Key, old: _Shape | None, new: _Shape | None) -> None:
        try:
            listener(old, new)
        except Exception as error:  # One odd object must not end the watch that all the others depend on.
            log.exception("cannot take in %s %s/%s", self.resource.kind, *key)
            if new is not None:
                new["metadata"]["musterUnreadable"] = f"it cannot be read: {type(error).__name__}"
