"""The Fleets and their builds."""

from collections.abc import Callable

from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.outdated import outdated_sets
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVER_SETS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Object
from muster.kube import Cache, Client


class Fleets:
    def __init__(self, client: Client, on_new_build: Callable[[str], None]) -> None:
        """`on_new_build` is called with the namespace."""
        self.cache = Cache(client, FLEETS)
        self._sets = Cache(client, GAMESERVER_SETS)
        self.caches = (self.cache, self._sets)
        self.in_namespace = self.cache.index(lambda fleet: key_of(fleet)[0])
        self._sets_in = self._sets.index(lambda each: key_of(each)[0])
        self._outdated: dict[str, tuple[str, ...]] = {}
        self._on_new_build = on_new_build
        for cache in self.caches:
            cache.listen(self._on_change)

    async def until_known(self) -> None:
        for cache in self.caches:
            await cache.synced.wait()

    def outdated_sets(self, namespace: str) -> tuple[str, ...]:
        if namespace not in self._outdated and (sets := self._sets_in(namespace)):
            self._outdated[namespace] = outdated_sets(self.in_namespace(namespace), sets)
        return self._outdated.get(namespace, ())

    def _on_change(self, old: Object | None, new: Object | None) -> None:
        if dig(old, "spec", "template") != dig(new, "spec", "template"):
            namespace = key_of(new or old or {})[0]
            self._outdated.pop(namespace, None)
            self._on_new_build(namespace)
